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
        options: {dropout: 0.5, feature_factor: 0.31, init_gain: 0.42, last_activation: unit, learning_rate: 0.01,
          link_weight: 0.38, log_std_shift: -1.0, max_epochs: 200, negatives: 10, pairs: any, patience: 25,
          scaling: l2, weight_decay: 0.0, widths: [32]}
      h-gvae:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 0.69, init_gain: 0.58, last_activation: unit, learning_rate: 0.01,
          link_weight: 1.2, log_std_shift: -2.0, max_epochs: 200, negatives: 1, pairs: any, patience: 25,
          scaling: l2, weight_decay: 1.0e-05, widths: [32]}
      han:
        loss: sampled
        options: {dropout: 0.1, feature_factor: 0.69, learning_rate: 0.005, link_weight: 2.3, max_epochs: 200,
          negatives: 1, pairs: any, patience: 25, scaling: l2, weight_decay: 1.0e-05, widths: [32]}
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
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, max_epochs: 300, negatives: 3, pairs: any, patience: 50, scaling: shrink,
          weight_decay: 1.0e-06}
      gae:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, max_epochs: 300, negatives: 1, pairs: any, patience: 50, scaling: l2, weight_decay: 1.0e-06}
      gvae-featureless:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, log_std_shift: -4.0, max_epochs: 300, negatives: 10, pairs: any, patience: 50,
          scaling: shrink, weight_decay: 0.0}
      gvae:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, log_std_shift: 0.0, max_epochs: 300, negatives: 3, pairs: any, patience: 50,
          scaling: l2, weight_decay: 1.0e-07}
  citeseer:
    published:
      gae-featureless:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, max_epochs: 300, negatives: 10, pairs: any, patience: 50, scaling: shrink,
          weight_decay: 0.0}
      gae:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, max_epochs: 300, negatives: 1, pairs: any, patience: 50, scaling: l2, weight_decay: 0.0}
      gvae-featureless:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, log_std_shift: -2.0, max_epochs: 300, negatives: 3, pairs: any, patience: 50,
          scaling: shrink, weight_decay: 1.0e-05}
      gvae:
        loss: sampled
        options: {dropout: 0.5, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, log_std_shift: -2.0, max_epochs: 300, negatives: 3, pairs: any, patience: 50,
          scaling: l2, weight_decay: 1.0e-06}
  pubmed-featureless: &pubmed
    published:
      gae-featureless:
        loss: sampled
        options: {dropout: 0.3, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, max_epochs: 400, negatives: 3, pairs: any, patience: 50, scaling: shrink,
          weight_decay: 0.0}
      gvae-featureless:
        loss: sampled
        options: {dropout: 0.3, feature_factor: 1.0, init_gain: 1.0, last_activation: none, learning_rate: 0.01,
          link_weight: 1.0, log_std_shift: -2.0, max_epochs: 400, negatives: 3, pairs: any, patience: 50,
          scaling: shrink, weight_decay: 0.0}
  pubmed: *pubmed
