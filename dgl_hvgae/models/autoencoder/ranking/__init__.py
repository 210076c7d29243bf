"""The default recipe of `h-gvae`, `hetsann` and `hetsann-bam`: masked links, a softmax loss and skip connections."""
