# Generated recipes; ../make_example.py writes the tables.
name: example
nodes:
  recipe:
    table: recipes.csv
    id: recipe
    attributes: &tastes
      sweet: number
      sour: number
      salty: number
      bitter: number
      savoury: number
      hot: number
      rich: number
      fresh: number
  ingredient:
    table: ingredients.csv
    id: ingredient
    attributes: *tastes
edges:
  - table: uses.csv
    relation: uses
    source: {type: recipe, column: recipe}
    target: {type: ingredient, column: ingredient}
  - table: cooked_by.csv
    relation: cooked_by
    source: {type: recipe, column: recipe}
    target: {type: method, column: method}
  - table: goes_with.csv
    relation: goes_with
    source: {type: ingredient, column: ingredient}
    target: {type: ingredient, column: other}
    directed: false
