"""The HTML around the front end in ``web/``."""

import base64
import hashlib
import html
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_SCRIPTS = (
    *('camera', 'mesh', 'renderer', 'picker', 'controls'),
    *('layers', 'legend', 'pointer', 'viewer'),
)
# Bytes in one base64 text. A browser needs less memory for many short texts.
_PIECE = 3 << 14
_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; \
connect-src 'self'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; \
form-action 'none'; script-src 'sha256-{digest}'">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="content">{content}</script>
"""


def web_file(name: str) -> str:
    return (Path(__file__).parent / 'web' / name).read_text('utf-8')


def page_pieces(
    title: str, script: str, content: Any, style: str = '', blobs: Sequence[bytes] = ()
) -> Iterator[bytes]:
    """Yields the HTML of a page in pieces. The page runs no script but its own, and
    reaches no host but the one that serves it.

    Args:
        title: The page's heading.
        script: JavaScript that runs after the front end, in the same module.
        content: Values that the script gets, through JSON, as its global ``content``.
        style: More CSS.
        blobs: Bytes to embed as base64, in ``script[data-blob="<number>"]``.
    """
    read = "const content = JSON.parse(document.getElementById('content').textContent);"
    code = '\n'.join([*(web_file(f'{name}.js') for name in _SCRIPTS), read, script])
    yield _HEAD.format(
        digest=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        title=html.escape(title),
        style=web_file('page.css') + style,
        # With no '<' left in it, no name can end the script element.
        content=json.dumps(content).replace('<', '\\u003c'),
    ).encode(errors='replace')
    for number, blob in enumerate(blobs):
        for start in range(0, len(blob), _PIECE):
            yield b'<script type="text/plain" data-blob="%d">' % number
            yield base64.b64encode(blob[start : start + _PIECE])
            yield b'</script>\n'
    yield f'<script type="module">{code}</script>\n</body>\n</html>\n'.encode()


def page_html(title: str, script: str, content: Any, style: str = '') -> bytes:
    """Returns the whole HTML of a page that fetches its blobs from a server."""
    return b''.join(page_pieces(title, script, content, style))
