"""The truth about an output folder: manifests, the commit, checkpoints and folds."""
