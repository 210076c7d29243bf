"""The default model: a variational encoder, and a decoder that also sees the evidence between two nodes."""
