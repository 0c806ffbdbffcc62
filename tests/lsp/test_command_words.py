from touba_lsp.handlers.mcp_import import command_words


def test_a_windows_path_keeps_its_backslashes_and_apostrophes():
    words = command_words(r""""C:\Program Files\node.exe" C:\O'Neil\#1.js "D:\my notes\"""", "win32")
    assert words == [r"C:\Program Files\node.exe", r"C:\O'Neil\#1.js", "D:\\my notes\\"]


def test_elsewhere_they_escape_and_quote():
    assert command_words(r"node my\ server.js 'a b' #1", "linux") == ["node", "my server.js", "a b", "#1"]
