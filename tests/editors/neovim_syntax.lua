-- Prints the colours and folds of a file, and what `gcc` and `=` do to it.
local function text() return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n') .. '\n' end

vim.cmd.edit(vim.fn.fnameescape(arg[1]))
vim.treesitter.get_parser():parse(true)
-- A parse that takes more than a few milliseconds goes on in the background, and its folds come later.
assert(vim.wait(60000, function() return vim.fn.foldlevel(2) > 0 end), 'There are no folds.')
local seen = { captures = {}, folds = {}, unknown = {} }

for row, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
  for column, word in line:gmatch('()(%S+)') do
    -- This is what `:Inspect` shows. It is empty unless the highlighter is running.
    for _, found in ipairs(vim.inspect_pos(0, row - 1, column - 1).treesitter) do
      if found.capture ~= 'spell' then seen.captures[word] = found.capture end
    end
  end
  seen.folds[row] = vim.fn.foldlevel(row)
end

local help = table.concat(vim.fn.readfile(vim.env.VIMRUNTIME .. '/doc/treesitter.txt'), '\n')
for _, name in ipairs(vim.treesitter.query.get('touba', 'highlights').captures) do
  if not help:find('@' .. vim.pesc(name) .. '[%s`]') then table.insert(seen.unknown, name) end
end

vim.fn.search('^    do')
seen.closed_at_first = vim.fn.foldclosed('.')
vim.cmd.normal('zc')
seen.closed = { vim.fn.foldclosed('.'), vim.fn.foldclosedend('.') }
vim.cmd.normal('zRgg=G')
seen.reindented = text()
vim.fn.search('gives')
vim.cmd.normal('gcc')
seen.commented = vim.api.nvim_get_current_line()

io.stdout:write(vim.json.encode(seen))
