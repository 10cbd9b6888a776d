"""Everything that makes a model: rendering, data, networks, training and evaluation."""
