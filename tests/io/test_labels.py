import numpy as np
import pytest

from torch_geometric_mesh.io import read_labels, read_mesh, write_labels

# A quad between two triangles, on five vertices.
OBJ = 'v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 2 0 0\nf 2 5 3\nf 1 2 3 4\nf 1 2 5\n'


@pytest.mark.parametrize(
    'text',
    [
        '7\n-1\n255\n',
        '\ufeff7\r\n\r\n-1\r\n255',
        'label\n7\n-1\n255\n',
        '"class id"\n"7",\n"-1",\n"255",\n,\n',
        '7, -1, 255',
        'labels\n7\t-1\t255\n',
        '7.0\n-1.0\n2.55e+02\n',
    ],
)
def test_text_as_people_save_it(save, text):
    mesh = read_mesh(save('a.obj', OBJ), labels=save('a.txt', text))
    assert mesh.y.tolist() == [7, -1, -1, 255]


def test_arrays_and_round_trip(save, tmp_path):
    np.save(tmp_path / 'a.npy', np.array([[3], [1], [2]], np.uint8))
    for source in (str(tmp_path / 'a.npy'), [3, 1, 2], np.array([3.0, 1, 2])):
        assert read_mesh(save('a.obj', OBJ), source).y.tolist() == [3, 1, 1, 2]
    write_labels(np.array([3, -1]), tmp_path / 'b.txt')
    assert read_labels(tmp_path / 'b.txt').tolist() == [3, -1]


def test_vertex_labels_are_voted_onto_polygons(save):
    assert read_mesh(save('a.obj', OBJ), [1, 2, 3, 3, 2]).y.tolist() == [2, 3, 3, 2]


def test_lists_of_faces_by_class(save):
    mesh = read_mesh(save('a.obj', OBJ), save('a_labels.txt', 'wing\n3 2\nbody\n'))
    assert (mesh.y.tolist(), mesh.class_names) == ([-1, 0, 0, 0], ['wing'])
    mesh = read_mesh(save('a.obj', OBJ), save('a.txt', 'wing\n3\nbody\n1 2\n'))
    assert (mesh.y.tolist(), mesh.class_names) == ([0, 0, 0, 1], ['body', 'wing'])


@pytest.mark.parametrize(
    'text, cause',
    [
        ('1\n2\n3\n4\n', 'has 4 labels, but the mesh has 3 faces'),
        ('', 'holds no labels'),
        ('1\n2.5\n3\n', 'whole number'),
        ('1\nroof\n3\n', 'line 2'),
        ('label\n3\nNA\n2\n', 'line 3'),
        ('0,1\n1,1\n2,1\n', 'one label a line'),
        ('a\n1 2\nb\n2\n', 'face 2 is listed twice'),
        ('a\n1 2\nb\n4\n', 'out of range'),
    ],
)
def test_errors_name_the_label_file(save, text, cause):
    with pytest.raises(ValueError, match=rf'bad\.txt.*{cause}'):
        read_mesh(save('a.obj', OBJ), save('bad.txt', text))


def test_a_pickle_is_not_opened(tmp_path):
    np.save(tmp_path / 'a.npy', np.array([{}], object))
    with pytest.raises(ValueError, match=r'a\.npy'):
        read_labels(tmp_path / 'a.npy')


def test_an_absent_source_lists_those_present(save):
    with pytest.raises(ValueError, match=r"no 'material'.*group"):
        read_mesh(save('a.obj', 'g x\n' + OBJ), 'material')


@pytest.mark.parametrize(
    'text, cause', [('label\n1\n#N/A\n2\n', 'error #N/A'), ('# none\n', 'no labels')]
)
def test_missing_labels_are_not_passed_over(save, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_labels(save('a.csv', text))
