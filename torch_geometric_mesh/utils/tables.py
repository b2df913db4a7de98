import csv
import io
from collections.abc import Mapping, Sequence

from .files import PathLike, atomic_write


def write_table(rows: Sequence[Mapping[str, object]], path: PathLike) -> None:
    """Writes rows as CSV. Text that a spreadsheet would run as a formula gets an
    apostrophe in front."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(k for row in rows for k in row)))
    writer.writerow({key: _cell(key) for key in writer.fieldnames})
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode('utf-8-sig', 'backslashreplace'))


def _cell(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple('=+-@'))
    return f"'{value}" if is_formula else value
