# Further names that `hvgae benchmark --model` takes: a model, and changes to its settings.
variants:
  h-gae: {model: h-gvae, options: {variational: false}}
  hetsann-plain: {model: hetsann, options: {variational: false}}

datasets:
  imdb:
    meta_paths:
      - movie actor movie
      - movie director movie
      - movie director movie actor movie
      - movie actor movie director movie
      - actor movie actor
      - director movie director
  dblp-pruned: &dblp
    meta_paths:
      - author paper author
      - term paper term
      - venue paper venue
      - paper author paper
      - paper term paper
      - paper venue paper
      - author paper term paper author
      - paper term paper author paper venue paper
      - term paper author paper venue paper term
      - author paper venue paper term paper author
  dblp: *dblp
