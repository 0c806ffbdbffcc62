-- Refactors through Neovim's own commands, saves, and prints what a person would have been told.
local function wait_for(what, condition)
  assert(vim.wait(20000, condition, 10), 'timed out waiting for ' .. what)
end

local seen, wanted = { notices = {} }, nil
vim.notify = function(text) table.insert(seen.notices, text) end
vim.ui.select = function(items, options, choose)
  choose(assert(vim.iter(items):find(function(item) return options.format_item(item):find(wanted) end), wanted))
end
vim.ui.input = function(options, answer)
  seen.made_up_name = options.default
  answer('WithFee')
end

local function choose(title, keys)
  wanted = title
  vim.api.nvim_feedkeys(keys .. 'gra' .. vim.keycode('<Esc>'), 'mx', false)
end

local function wait_for_line(pattern)
  wait_for(pattern, function() return vim.fn.search(pattern, 'nw') > 0 end)
end

vim.cmd.edit(vim.fn.fnameescape(arg[1]))
wait_for('the server', function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)

choose('function.*disabled', arg[4] .. 'GV' .. arg[5] .. 'G')
wait_for('the reason', function() return #seen.notices > 0 end)

choose('Extract.*function', arg[2] .. 'GV' .. arg[3] .. 'G')
wait_for_line('^function WithFee$')

vim.fn.search('define \\zsCap')
choose('Move.*new module', '')
wait_for_line('^import define Cap from')
vim.cmd('silent wall')
io.stdout:write(vim.json.encode(seen))
