-- Uses the server through Neovim's own commands, and prints what a person would have seen.
local function wait_for(what, condition)
  assert(vim.wait(20000, condition, 10), 'timed out waiting for ' .. what)
end

local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\n')
end

local seen = {}
vim.cmd.edit(vim.fn.fnameescape(arg[1]))
local source, source_window = vim.api.nvim_get_current_buf(), vim.api.nvim_get_current_win()

wait_for('a diagnostic', function() return #vim.diagnostic.get(source) > 0 end)
local found = vim.diagnostic.get(source)[1]
local at = { found.lnum, found.col, found.end_lnum, found.end_col }
seen.diagnostic = { code = found.code, text = vim.api.nvim_buf_get_text(source, at[1], at[2], at[3], at[4], {})[1] }

vim.api.nvim_win_set_cursor(0, { at[1] + 1, at[2] })
vim.lsp.buf.code_action({ apply = true, filter = function(action) return action.isPreferred end })
wait_for('the diagnostic to go', function() return #vim.diagnostic.get(source) == 0 end)
seen.fixed = vim.trim(vim.api.nvim_get_current_line())

vim.api.nvim_win_set_cursor(0, { at[1] + 1, at[2] })
vim.lsp.buf.hover()
wait_for('the hover', function() return vim.b[source].lsp_floating_preview ~= nil end)
local float = vim.b[source].lsp_floating_preview
seen.hover = text_of(vim.api.nvim_win_get_buf(float))
vim.api.nvim_win_close(float, true)

local function preview()
  vim.api.nvim_win_set_buf(source_window, source)
  vim.api.nvim_win_set_cursor(source_window, { at[1] + 1, at[2] })
  vim.lsp.buf.code_action({ apply = true, context = { only = { 'source.previewAir' } } })
  wait_for('the preview', function() return vim.api.nvim_get_current_buf() ~= source end)
  return { filetype = vim.bo.filetype, text = text_of(0) }
end

seen.preview = preview()
vim.api.nvim_buf_set_text(source, at[1], at[2], at[3], at[2] + #'Greeting', { '"unsaved"' })
seen.second_preview = preview()

vim.api.nvim_win_set_buf(source_window, source)
vim.api.nvim_buf_set_text(source, at[1], at[2], at[3], at[2] + #'"unsaved"', { 'Greeting' })
vim.cmd.split(vim.fn.fnameescape(vim.fs.joinpath(vim.fs.dirname(arg[1]), 'words.tb')))
wait_for('the second buffer', function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
vim.wait(500)
vim.api.nvim_buf_set_lines(0, 1, 2, true, {})
local function errors() return vim.diagnostic.get(source, { severity = 'ERROR' }) end
wait_for('the importer to be checked again', function() return #errors() > 0 end)
seen.importer = errors()[1].code

io.stdout:write(vim.json.encode(seen))
