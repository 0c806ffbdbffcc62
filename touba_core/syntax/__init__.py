"""Text to a lossless tree, and the tree after an edit. It knows nothing of what names mean."""
