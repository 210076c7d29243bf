# AUC and AP as published, by built-in dataset and model.
imdb:
  source: Dalvi et al. (2022), Table 3
  figures:
    node2vec: [0.6310, 0.6354]
    gvae: [0.8907, 0.9166]
    han: [0.9025, 0.9191]
    h-gvae: [0.9012, 0.9163]
    hetsann: [0.9441, 0.9522]
    hetsann-bam: [0.9503, 0.9549]
dblp-pruned:
  source: Dalvi et al. (2022), Table 3, on their own pruning
  figures:
    node2vec: [0.8152, 0.7910]
    gvae: [0.8296, 0.8566]
    han: [0.8676, 0.8814]
    h-gvae: [0.8536, 0.8912]
    hetsann: [0.8917, 0.9182]
    hetsann-bam: [0.8985, 0.9214]
aminer-pruned:
  source: Dalvi et al. (2022), Table 3, on their own pruning
  figures: &aminer
    node2vec: [0.8565, 0.8531]
    gvae: [0.8150, 0.8430]
    han: [0.7432, 0.7901]
    h-gvae: [0.8411, 0.8634]
    hetsann: [0.8476, 0.8771]
    hetsann-bam: [0.8588, 0.8821]
aminer-hetgnn-pruned:
  source: a STAND-IN without features; Dalvi et al. (2022), Table 3, used another subset of AMiner
  figures: *aminer
cora:
  source: &kipf Kipf and Welling (2016)
  figures:
    spectral: [0.846, 0.885]
    deepwalk: [0.831, 0.850]
    gae-featureless: [0.843, 0.881]
    gvae-featureless: [0.840, 0.877]
    gae: [0.910, 0.920]
    gvae: [0.914, 0.926]
citeseer:
  source: *kipf
  figures:
    spectral: [0.805, 0.850]
    deepwalk: [0.805, 0.836]
    gae-featureless: [0.787, 0.841]
    gvae-featureless: [0.789, 0.841]
    gae: [0.895, 0.899]
    gvae: [0.908, 0.920]
pubmed-featureless:
  source: *kipf
  figures: &pubmed
    spectral: [0.842, 0.878]
    deepwalk: [0.844, 0.841]
    gae-featureless: [0.822, 0.874]
    gvae-featureless: [0.827, 0.875]
pubmed:
  source: *kipf
  figures:
    <<: *pubmed
    gae: [0.964, 0.965]
    gvae: [0.944, 0.947]
