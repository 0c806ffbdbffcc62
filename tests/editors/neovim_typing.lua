-- Types the keys, and prints the buffer.
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
vim.api.nvim_feedkeys(arg[2], 'tx', false)
io.stdout:write(vim.json.encode(table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n') .. '\n'))
