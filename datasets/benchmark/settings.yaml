# Further names that `hvgae benchmark --model` takes: a model, and changes to its settings.
variants:
  h-gae: {model: h-gvae, options: {variational: false}}
  hetsann-plain: {model: hetsann, options: {variational: false}}

# HAN's meta-paths, and each model's settings under the published protocol. docs/results.md says how they were chosen.
datasets:
  imdb:
    meta_paths:
      - movie actor movie
      - movie director movie
      - movie director movie actor movie
      - movie actor movie director movie
      - actor movie actor
      - director movie director
    published:
      node2vec:
        options: {pairs: any}
      gvae:
        loss: sampled
        options: &imdb-gcn {pairs: any, widths: [32], learning_rate: 0.01, scaling: l2, feature_factor: 0.32,
          init_gain: 15.0, last_activation: unit, dropout: 0.3, hidden_links: 0.7, link_weight: 4.0,
          weight_decay: 1.0e-06, max_epochs: 150, patience: 25}
      h-gvae:
        loss: sampled
        options: {<<: *imdb-gcn, shared_init: true}
      hetsann: &imdb-attention
        loss: sampled
        options: {pairs: any, widths: [32], scaling: l2, feature_factor: 0.2, init_gain: 20.0, shared_init: true,
          last_activation: unit, dropout: 0.3, hidden_links: 0.7, link_weight: 5.0, max_epochs: 150, patience: 25}
      hetsann-bam: *imdb-attention
      han:
        loss: sampled
        options: {pairs: any, widths: [32], scaling: l2, feature_factor: 0.2, init_gain: 20.0, shared_init: true,
          last_activation: unit, dropout: 0.5, link_weight: 2.3, max_epochs: 150, patience: 25}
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
    published:
      node2vec:
        options: {pairs: any}
      gvae:
        loss: sampled
        options: &dblp-gcn {pairs: any, scaling: standard, feature_factor: 0.5, shared_init: true, hidden_links: 0.5,
          link_weight: 3.0, max_epochs: 200, patience: 25}
      h-gvae:
        loss: sampled
        options: {<<: *dblp-gcn, link_weight: 2.0}
      hetsann: &dblp-attention
        loss: sampled
        options: {<<: *dblp-gcn, activation: elu, max_epochs: 140}
      hetsann-bam: *dblp-attention
      han:
        loss: sampled
        options: {pairs: any, widths: [32, 16], neighbours: 10, scaling: standard, link_weight: 3.0, max_epochs: 140,
          patience: 25}
  dblp: *dblp
  aminer-hetgnn-pruned: &stand-in
    meta_paths:
      - paper paper
      - paper author paper
      - paper author paper paper
      - paper author paper author paper
      - author paper author
      - author paper author paper author
    published:
      node2vec:
        options: {pairs: any}
      gvae:
        loss: sampled
        options: &stand-in-gcn {pairs: any, activation: none, shared_init: true, dropout: 0.3, hidden_links: 0.5,
          link_weight: 3.0, max_epochs: 200, patience: 25}
      h-gvae:
        loss: sampled
        options: {<<: *stand-in-gcn, link_weight: 1.0}
      hetsann: &stand-in-attention
        loss: sampled
        options: {<<: *stand-in-gcn, max_epochs: 140}
      hetsann-bam: *stand-in-attention
      han:
        loss: sampled
        options: {pairs: any, widths: [32, 16], neighbours: 10, shared_init: true, dropout: 0.3, max_epochs: 100,
          patience: 25}
  aminer-hetgnn: *stand-in
  aminer-pruned: &aminer
    <<: *stand-in
    meta_paths:
      - paper paper
      - paper author paper
      - paper author paper paper
      - paper author paper author paper
      - author author
      - author paper author
      - author paper author author
      - author author paper author
      - author paper author paper author
  aminer: *aminer
  cora:
    published:
      gae-featureless:
        loss: sampled
        options: &citations {pairs: any, dropout: 0.5, negatives: 3, weight_decay: 1.0e-06, max_epochs: 300,
          patience: 150}
      gvae-featureless:
        loss: sampled
        options: {<<: *citations, negatives: 10, weight_decay: 0.0, log_std_shift: -4.0}
      gae: &cora-gae
        loss: sampled
        options: {<<: *citations, scaling: l2, negatives: 1}
      gvae: &cora-gvae
        loss: sampled
        options: {<<: *citations, scaling: l2, weight_decay: 1.0e-07, log_std_shift: 0.0}
  citeseer:
    published:
      gae-featureless:
        loss: sampled
        options: {<<: *citations, negatives: 10, weight_decay: 0.0}
      gvae-featureless:
        loss: sampled
        options: {<<: *citations, weight_decay: 1.0e-05}
      gae:
        loss: sampled
        options: {<<: *citations, scaling: l2, negatives: 1, weight_decay: 0.0}
      gvae:
        loss: sampled
        options: {<<: *citations, scaling: l2}
  pubmed-featureless: &pubmed
    published:
      gae-featureless: &pubmed-featureless
        loss: sampled
        options: {<<: *citations, dropout: 0.3, negatives: 1, weight_decay: 0.0, max_epochs: 400}
      gvae-featureless: *pubmed-featureless
      gae: *cora-gae  # not validated: Pubmed's features have not been at hand
      gvae: *cora-gvae
  pubmed: *pubmed
