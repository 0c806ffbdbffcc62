"""Authority in an editor: lenses, hovers and reports, computed in a child process of the server."""
