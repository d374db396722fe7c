"""Makes the weights of the sentiment regression from labelled rows. Fitting needs the extra `train`."""
