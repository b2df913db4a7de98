"""The recipes that ``tgmesh train`` offers, and how it chooses among them."""

from .choice import RECIPES, choose_recipe
from .traits import Traits

__all__ = ['RECIPES', 'Traits', 'choose_recipe']
