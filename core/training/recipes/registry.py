"""Every recipe, by model id."""

from core.training.recipe import Recipe
from core.training.recipes.bleeding import BleedingRecipe
from core.training.recipes.breast import BreastRecipe
from core.training.recipes.invasive import InvasiveRecipe
from core.training.recipes.nodule import NoduleRecipe

RECIPES: dict[str, Recipe] = {
    recipe.id: recipe
    for recipe in (NoduleRecipe(), BleedingRecipe(), InvasiveRecipe(), BreastRecipe())
}
