import pytest

from torch_geometric_mesh.utils.fingerprint import fingerprint

SOURCE = """
from torch_geometric.transforms import BaseTransform
FACTOR = 1
def helper(x): return [FACTOR * v + 2 for v in x]
class Base(BaseTransform):
    power = 3
    @staticmethod
    def shift(x): return x + 4
class Mine(Base):
    def forward(self, data): return helper(self.shift(data) ** self.power) * 5
"""


def digest(source):
    exec(source, names := {'__name__': 'mine'})
    return fingerprint(names['Mine']())


@pytest.mark.parametrize('number', '12345')
def test_any_change_to_a_users_code_counts(number):
    assert (
        digest(SOURCE) == digest('\n' + SOURCE) != digest(SOURCE.replace(number, '9'))
    )
