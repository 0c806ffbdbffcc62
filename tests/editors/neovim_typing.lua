-- Types the keys on a new line under the file's first, and prints the buffer.
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
vim.api.nvim_feedkeys('o' .. arg[2] .. vim.keycode('<Esc>'), 'tx', false)
io.stdout:write(vim.json.encode(table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n') .. '\n'))
