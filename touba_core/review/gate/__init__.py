"""The parts of a comparison between two versions of a project. `review.comparison` puts them together."""
