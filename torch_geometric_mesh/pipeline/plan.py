"""What is chosen from the data and the budget, and why."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, get_args

from ..utils.errors import Message, Option

_GIVEN = 'given'
_NODES = ('cells', 'faces')
_SHARES = ('partial', 'coarsen', 'dropout', 'smoothing', 'doubt')
_TRUTHS = {'true': True, 'yes': True, 'false': False, 'no': False}


@dataclass(kw_only=True)
class Plan:
    """How meshes are learnt. ``train``, ``complete`` and ``label`` choose each field
    that they need and that is still ``None``. A field that is given but not needed is
    an error. Values may be text, as on the command line.

    Attributes:
        nodes: Whether a scene is learnt on ``'cells'`` or on its own ``'faces'``.
        cell_size: The side of a cell, in metres.
        crop: The side of a training crop, in cells.
        turns: In how many rotations a scene's view from above is encoded.
        oblique: Whether a scene is also viewed from four sides.
        classify: Whether a completion also learns from what ``classify`` finds.
        faces: To how many faces a shape is simplified.
        patches: Into how many patches those are grouped.
        pose: Whether the network is told how a shape lies.
        size: Whether it is told how large a shape is.
        template: Whether shapes are registered to one of them.
        mirror: Whether samples are mirrored, with left and right classes swapped.
        partial: The share of the samples that are only a part of a shape.
        coarsen: The share of the samples that are simplified further.
        distortion: How strongly samples are bent, stretched or recoloured; 1 is usual.
        dropout: The share of the nodes whose features are dropped in training.
        smoothing: The label smoothing of the loss on shapes.
        doubt: How far training distrusts labels that contradict the others.
        width: The number of the network's channels on its finest level.
        batch_size: The number of samples in a step.
        lr: The peak learning rate.
        steps: After how many steps a run on shapes ends early, if it has no budget.
        views: How many passes a prediction averages.
        cleanup: Whether borders are moved onto creases, and speckle is removed.
        reasons: Why each field has its value.
    """

    nodes: str | None = None
    cell_size: float | None = None
    crop: int | None = None
    turns: int | None = None
    oblique: bool | None = None
    classify: bool | None = None
    faces: int | None = None
    patches: int | None = None
    pose: bool | None = None
    size: bool | None = None
    template: bool | None = None
    mirror: bool | None = None
    partial: float | None = None
    coarsen: float | None = None
    distortion: float | None = None
    dropout: float | None = None
    smoothing: float | None = None
    doubt: float | None = None
    width: int | None = None
    batch_size: int | None = None
    lr: float | None = None
    steps: int | None = None
    views: int | None = None
    cleanup: bool | None = None
    reasons: dict[str, str] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        for name, value in self.values.items():
            setattr(self, name, _checked(name, value))

    @classmethod
    def given(cls, plan: 'PlanLike') -> 'Plan':
        """Returns a new plan with the values of a user's, and no reasons."""
        values = plan.values if isinstance(plan, Plan) else dict(plan or {})
        for name in values.keys() - _TYPES.keys():
            text = f' has no field {name!r}, only {", ".join(_TYPES)}'
            raise ValueError(Message(Option('plan'), text))
        return cls(**values)

    @property
    def values(self) -> dict[str, Any]:
        """The fields that are set."""
        return {x: getattr(self, x) for x in _TYPES if getattr(self, x) is not None}

    def choose(self, name: str, value: Any, reason: str) -> Any:
        """Sets a field unless it is given, and returns it. A ``value`` that is a
        function is called only if it is needed."""
        if getattr(self, name) is None:
            found = value() if callable(value) else value
            setattr(self, name, _checked(name, found))
            self.reasons[name] = reason
        self.reasons.setdefault(name, _GIVEN)
        return getattr(self, name)

    def check_used(self) -> None:
        """Raises an error if a field was given, but nothing has asked for it."""
        if unused := [name for name in self.values if name not in self.reasons]:
            used = f'; it has {", ".join(self.reasons)}' * bool(self.reasons)
            text = f' has no use for {unused[0]!r} here{used}'
            raise ValueError(Message(Option('plan'), text))

    def __str__(self) -> str:
        pairs = {x: f'{x}={value}'.lower() for x, value in self.values.items()}
        width = max(map(len, pairs.values()), default=0)
        rows = (f'  {pairs[x]:{width}}  {self.reasons.get(x, _GIVEN)}' for x in pairs)
        return '\n'.join(['Plan:', *rows])


PlanLike = Plan | Mapping[str, Any] | None

_TYPES = {x.name: get_args(x.type)[0] for x in fields(Plan) if x.name != 'reasons'}


def _checked(name: str, value: Any) -> Any:
    kind, text = _TYPES[name], str(value).strip().lower()
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    found: Any
    if kind is str:
        wanted, found = ' or '.join(_NODES), text if text in _NODES else None
    elif kind is bool:
        wanted, found = 'true or false', _TRUTHS.get(text)
    elif kind is int:
        wanted = 'a positive whole number'
        found = int(number) if number >= 1 and number.is_integer() else None
    elif name in _SHARES:
        wanted, found = 'from 0 to 1', number if 0 <= number <= 1 else None
    else:
        is_valid = 0 < number < math.inf or (name == 'distortion' and number == 0)
        wanted, found = 'a positive number', number if is_valid else None
    if found is None:
        raise ValueError(f'{name!r} must be {wanted}, got {value!r}')
    return found
