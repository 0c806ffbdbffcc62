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

local function edit(name)
  vim.cmd.split(vim.fn.fnameescape(vim.fs.joinpath(vim.fs.dirname(arg[1]), name)))
  wait_for(name, function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
  return vim.api.nvim_get_current_buf()
end

local manifest = edit('../touba.manifest.json')
wait_for('the manifest to be checked', function() return #vim.diagnostic.get(manifest) > 0 end)
seen.manifest = vim.diagnostic.get(manifest)[1].code

local pay = edit('pay.tb')
vim.fn.search('Charge')
vim.lsp.buf.rename('Bill')
wait_for('the rename', function() return text_of(manifest):find('Bill') ~= nil end)

-- The menu needs a main loop, so the item is applied the way that `vim.lsp.completion` does it.
local row = vim.fn.search('stop')
vim.api.nvim_buf_set_lines(pay, row - 1, row - 1, true, { '        ' })
local params = { textDocument = { uri = vim.uri_from_bufnr(pay) }, position = { line = row - 1, character = 8 } }
local items = vim.lsp.get_clients({ bufnr = pay })[1]:request_sync('textDocument/completion', params, 20000).result.items
local item = vim.iter(items):find(function(one) return one.label == 'Bill' end)
vim.bo.expandtab, vim.o.virtualedit = true, 'onemore'
vim.api.nvim_win_set_cursor(0, { row, 8 })
vim.snippet.expand(item.textEdit.newText)
vim.lsp.util.apply_text_edits(item.additionalTextEdits, pay, 'utf-16')
vim.lsp.buf.format({ timeout_ms = 20000 })
seen.written = text_of(pay)

io.stdout:write(vim.json.encode(seen))
