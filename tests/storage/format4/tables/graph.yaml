nodes:
  film:
    table: films.csv
    id: id
    name: title
    attributes: {minutes: number, country: category, genres: list, released: date, plot: text, vector: vector}
edges:
  - table: ratings.csv
    relation: rates
    source: {type: user, column: user}
    target: {type: film, column: film}
    weight: stars
    time: day
    positive: {column: stars, min: 2}
  - table: friends.csv
    relation: knows
    source: {type: user, column: a}
    target: {type: user, column: b}
    directed: false
targets: [rates]
