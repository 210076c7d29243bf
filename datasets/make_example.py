"""Writes the example graph: `python -m hvgae_datasets.make_example`.

Each recipe follows one of eight kitchens and one of its three styles. The kitchen shows in the recipe's tastes and
methods; the style shows only in which ingredients occur together. Salt, onion and the like go into anything.
"""

import csv
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np

SEED = 0
RECIPES_PER_STYLE = 20
TASTES = ("sweet", "sour", "salty", "bitter", "savoury", "hot", "rich", "fresh")
STAPLES = ("salt", "onion", "garlic", "butter", "sugar", "flour", "egg", "black pepper")
MANNERS = ("quick", "rustic", "classic", "festive", "simple", "winter", "summer", "market")
# A kitchen's dishes, its methods, and the ingredients of each style, main ones first.
KITCHENS = (
    ("tart cake crumble", "baking whisking", (
        "apple, pear, cinnamon, walnut, raisin, oats",
        "chocolate, hazelnut, cocoa, coffee, vanilla, caramel",
        "strawberry, raspberry, almond, mascarpone, rhubarb, elderflower")),
    ("pickle relish slaw", "pickling fermenting", (
        "cabbage, carrot, caraway, juniper, cider vinegar, kohlrabi",
        "beetroot, gherkin, dill, horseradish, mustard seed, sour cream",
        "daikon, plum, rice vinegar, shiso, yuzu, turnip")),
    ("chowder platter skillet", "poaching smoking", (
        "cod, haddock, potato, leek, bay leaf, milk",
        "mussel, clam, white wine, shallot, parsley, saffron",
        "sardine, anchovy, caper, olive, fennel, breadcrumbs")),
    ("salad toast gratin", "grilling tossing", (
        "radicchio, chicory, blue cheese, fig, balsamic vinegar, pecan",
        "kale, broccoli, parmesan, pine nut, lemon, olive oil",
        "artichoke, asparagus, rocket, goat cheese, tarragon, chive")),
    ("noodles broth dumplings", "steaming stir-frying", (
        "tofu, shiitake, miso, kombu, mirin, nori",
        "pork, pak choi, soy sauce, star anise, spring onion, rice wine",
        "duck, water chestnut, hoisin, sesame, five spice, bamboo shoot")),
    ("curry stew pilaf", "simmering toasting", (
        "lentil, chickpea, turmeric, cumin, ghee, curry leaf",
        "lamb, paneer, cardamom, clove, yoghurt, basmati rice",
        "black bean, sweetcorn, chipotle, jalapeno, oregano, tomatillo")),
    ("pie casserole roast", "braising roasting", (
        "beef, mushroom, red wine, thyme, bacon, celery",
        "chicken, pumpkin, sage, cream, nutmeg, chestnut",
        "sausage, white bean, rosemary, tomato, paprika, cheddar")),
    ("bowl wrap skewers", "marinating blending", (
        "prawn, mango, lime, lemongrass, coconut, coriander",
        "cucumber, aubergine, mint, feta, tahini, pomegranate",
        "salmon, avocado, ginger, edamame, radish, wasabi")),
)  # fmt: skip


def generate() -> dict[str, list[Sequence[object]]]:
    """The rows of each table, header first."""
    rng = np.random.default_rng(SEED)
    everything = [name for _, _, styles in KITCHENS for style in styles for name in style.split(", ")]
    all_methods = [method for _, methods, _ in KITCHENS for method in methods.split()]
    tables: dict[str, list[Sequence[object]]] = {
        "recipes": [("recipe", *TASTES)],
        "ingredients": [("ingredient", *TASTES)],
        "uses": [("recipe", "ingredient")],
        "cooked_by": [("recipe", "method")],
        "goes_with": [("ingredient", "other")],
    }

    def described(name: str, kitchen: int | None) -> tuple[object, ...]:
        return name, *np.clip(0.3 + 0.4 * (np.arange(len(TASTES)) == kitchen) + rng.normal(0, 0.12, 8), 0, 1).round(2)

    def some(names: Iterable[str], chance: float) -> list[str]:
        return [name for name in names if rng.random() < chance]

    tables["ingredients"] += [described(name, None) for name in STAPLES]
    for kitchen, (dishes, methods, styles) in enumerate(KITCHENS):
        pantry = ", ".join(styles).split(", ")
        for style in (style.split(", ") for style in styles):
            tables["ingredients"] += [described(name, kitchen) for name in style]
            tables["goes_with"] += [pair for pair in combinations(style, 2) if rng.random() < 0.6]
            tables["goes_with"] += [(style[0], other) for other in some(pantry, 0.1) if other not in style]
            titles = list(product(MANNERS, style[:2], dishes.split()))
            for choice in rng.choice(len(titles), RECIPES_PER_STYLE, replace=False):
                recipe, main = " ".join(titles[choice]).capitalize(), titles[choice][1]
                used = {main, *some(style, 0.6), *some(pantry, 0.06), *some(STAPLES, 0.15), *some(everything, 0.003)}
                cooked = {str(rng.choice(methods.split())), *some(methods.split(), 0.5), *some(all_methods, 0.01)}
                tables["recipes"].append(described(recipe, kitchen))
                tables["uses"] += [(recipe, name) for name in sorted(used)]
                tables["cooked_by"] += [(recipe, method) for method in sorted(cooked)]
    return tables


def write(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, rows in generate().items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    write(Path(__file__).parent / "example")
