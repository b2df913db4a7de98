import numpy as np

from torch_geometric_mesh.io._table import Table


def test_numbers_equal_pythons_to_the_bit_across_chunks():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=40_000) * 10.0 ** rng.integers(-30, 30, 40_000)).tolist()
    words = [f % v for v in values for f in ('%r', '%.4f', '%+.8E', '%.15g')]
    text = '\r\n'.join(words).encode()
    assert len(text) > 2 << 20
    assert Table(text).values.tolist() == [float(word) for word in words]


def test_words_are_nan_and_comments_are_skipped():
    table = Table(b'# 1\n\n1,5 1e 1_0 - . 0x1 nan .5 5. # 9\r7')
    assert table.size.tolist() == [9, 1]
    assert np.isnan(table.values[:7]).all()
    assert table.values[7:].tolist() == [0.5, 5, 7]


def test_the_corners_of_an_obj_face_are_sorted_by_their_slashes():
    text = b'  f 1 2/3 4//5 -6/-7/-8 9/ \\\n 1/2/3/4 1///2 /3 1/x\nv 1/2\ng a/b 7'
    table = Table(text, obj=True)
    assert table.values[:5].tolist() == [1, 2, 4, -6, 9]
    assert table.uv[:5].tolist() == [0, 3, 0, -7, 0]
    assert table.normal[:5].tolist() == [0, 0, 5, -8, 0]
    assert np.isnan(table.values[5:]).all() and table.size.tolist() == [9, 1, 0]
