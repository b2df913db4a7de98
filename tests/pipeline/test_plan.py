import numpy as np
import pytest
from meshes import pear, terraces

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.cli import main
from torch_geometric_mesh.io import write_labels, write_mesh
from torch_geometric_mesh.labelling import Completer, label
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import Plan, load_model, train


@pytest.fixture
def pears(tmp_path):
    for seed in range(3):
        write_mesh(pear(seed), tmp_path / f'pears/{seed}.ply')
    return tmp_path / 'pears'


def test_text_becomes_each_fields_type():
    given = {'faces': '5e3', 'mirror': 'False', 'lr': '0.01', 'nodes': 'Cells'}
    assert Plan.given(given) == Plan(faces=5000, mirror=False, lr=0.01, nodes='cells')


@pytest.mark.parametrize(
    'name, value',
    [
        ('faces', '2.5'),
        ('faces', 0),
        ('width', True),
        ('mirror', 'maybe'),
        ('partial', 2),
        ('lr', 'nan'),
        ('cell_size', 'inf'),
        ('nodes', 'points'),
        ('colour', 1),
        ('reasons', 1),
    ],
)
def test_a_bad_field_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        Plan.given({name: value})


def test_a_plan_is_printed_stored_and_followed(pears, tmp_path, capsys):
    command = ['train', str(pears), '--out', str(tmp_path / 'm.pt'), '--max-steps', '2']
    given = ['--plan', 'width=16,patches=40', '--plan', 'views=1', '--lr', '0.01']
    assert main(command + given) == 0
    recipe = load_model(tmp_path / 'm.pt').recipe
    assert str(recipe.plan) in capsys.readouterr().err
    assert recipe.options['channels'][0] == 16 and recipe.finish[0].num_patches == 40
    assert (recipe.views, recipe.lr, recipe.plan.lr) == (1, 0.01, 0.01)
    reasons = recipe.plan.reasons
    assert reasons.keys() == recipe.plan.values.keys()
    own = {name for name in reasons if reasons[name] == 'given'}
    assert own == {'width', 'patches', 'views', 'lr'}


def test_a_run_without_a_budget_ends_early_and_says_so(pears, tmp_path, capsys):
    meshes = [pear(seed) for seed in range(2)]
    plans = [
        choose_recipe(meshes, num_meshes=count, may_end_early=count < 100).plan
        for count in (8, 64, 1000)
    ]
    assert [plan.steps for plan in plans] == [2000, 4000, None]

    command = ['train', str(pears), '--out', str(tmp_path / 'm.pt'), '--overwrite']
    assert main([*command, '--plan', 'steps=3']) == 0
    assert 'ended early, after 3 steps' in capsys.readouterr().err
    assert main([*command, '--max-steps', '3']) == 0
    assert 'ended early' not in capsys.readouterr().err


@pytest.mark.parametrize('make, kind', [(pear, 'shape'), (terraces, 'scene')])
def test_every_field_changes_the_recipe_and_a_whole_plan_repeats_it(make, kind):
    def steps(plan):
        meshes = [make(seed=seed) for seed in range(2)]
        recipe = choose_recipe(meshes, kind=kind, plan=plan)
        plan, recipe.plan = recipe.plan, Plan()
        return recipe, plan

    recipe, plan = steps(None)
    assert steps(plan)[0] == recipe
    for name, value in plan.values.items():
        other = {bool: lambda x: not x, str: lambda x: 'faces', int: lambda x: x + 16}
        changed = other.get(type(value), lambda x: x / 2 + 0.01)(value)
        assert steps({name: changed})[0] != recipe, name


def test_a_field_that_would_do_nothing_is_refused(pears, tmp_path):
    options = {'max_steps': 1, 'log': False}
    with pytest.raises(ValueError, match=r"no use for 'cell_size'.*patches"):
        train(pears, tmp_path / 'a.pt', plan={'cell_size': 1}, **options)
    with pytest.raises(ValueError, match="no use for 'width'"):
        train(pears, tmp_path / 'a.pt', 'nomeformer', plan={'width': 16}, **options)
    train(pears, tmp_path / 'a.pt', **options)
    options['init'] = tmp_path / 'a.pt'
    with pytest.raises(ValueError, match="no use for 'width'"):
        train(pears, tmp_path / 'b.pt', plan={'width': 16}, **options)
    tuned = train(pears, tmp_path / 'b.pt', plan=Plan(lr=1e-4), **options).recipe
    assert tuned.lr == tuned.plan.lr == 1e-4 and tuned.plan.patches


def test_a_completion_follows_its_plan():
    def nodes(mesh, **options):
        completer = Completer([mesh], **options)
        [graph] = completer.graphs.values()
        return len(graph.nodes.area), completer.plan

    assert nodes(pear(0), plan={'faces': 100})[0] == 100 < nodes(pear(0))[0]
    count, plan = nodes(terraces(), kind='scene')
    coarse = Plan(cell_size=2 * plan.cell_size)
    assert nodes(terraces(), kind='scene', plan=coarse)[0] < count / 2
    faces = nodes(terraces(), kind='scene', plan={'nodes': 'faces'})[0]
    assert faces == terraces().num_nodes


def test_complete_prints_its_plan_and_a_job_remembers_it(tmp_path, capsys):
    mesh, path = pear(0), tmp_path / 'a.obj'
    y = mesh.pop('y').numpy()
    write_mesh(mesh, path)
    write_labels(np.where(np.arange(len(y)) % 9, -1, y), tmp_path / 'a.txt')
    command = ['complete', str(path), '--out', str(tmp_path / 'out'), '--plan']
    assert main([*command, 'faces=200']) == 0
    assert 'faces=200' in capsys.readouterr().err
    assert main([*command, 'width=16']) == 1
    assert "--plan has no use for 'width'" in capsys.readouterr().err

    options = {'browser': False, 'wait': False}
    label(path, tmp_path / 'job', plan={'faces': 150}, **options).close()
    with pytest.raises(ValueError, match='no use'):
        label(path, tmp_path / 'job', plan={'lr': 1}, **options)
    capsys.readouterr()
    label(path, tmp_path / 'job', **options).close()
    assert 'faces=150' in capsys.readouterr().err


def test_only_open_shapes_are_also_learnt_in_part():
    closed = [pear(seed) for seed in range(2)]
    caps = [MT.RandomCut(0.5, 0.5, p=1)(mesh) for mesh in closed]
    whole, cut = (choose_recipe(x, kind='shape').plan.partial for x in (closed, caps))
    assert whole == 0 and cut == 0.3
