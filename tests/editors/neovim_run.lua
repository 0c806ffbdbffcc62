-- Runs a strategy through Neovim's own code actions, prompts and `:write`, and prints what a person saw.
local seen = { prompts = {}, notices = {} }

local function wait_for(what, condition)
  assert(vim.wait(30000, condition, 10), 'timed out waiting for ' .. what .. ' after ' .. vim.inspect(seen))
end

local function is_showing(suffix)
  return vim.endswith(vim.api.nvim_buf_get_name(0), suffix)
end

-- The default `vim.ui.select` calls this, and nothing else happens until it returns: a prompt is modal.
local replies = {}
vim.fn.inputlist = function(lines)
  local reply = assert(table.remove(replies, 1), 'an unexpected prompt: ' .. lines[1])
  table.insert(seen.prompts, lines[1])
  for number = 2, #lines do
    if lines[number]:find(': ' .. reply, 1, true) then return number - 1 end
  end
  assert(reply == '<Esc>', reply .. ' is not among ' .. vim.inspect(lines))
  return 0
end
vim.notify = function(message) table.insert(seen.notices, message) end

local function answering(wanted, action)
  replies = wanted
  action()
  wait_for('the prompts', function() return #replies == 0 end)
end

local function has_noticed(text)
  return vim.iter(seen.notices):any(function(notice) return notice:find(text, 1, true) end)
end

local function code_action(title)
  return function()
    vim.lsp.buf.code_action({ apply = true, filter = function(action) return vim.startswith(action.title, title) end })
  end
end

local function write(text)
  return function()
    vim.api.nvim_buf_set_lines(0, 0, -1, true, { text })
    vim.cmd('silent write')
  end
end

vim.cmd.edit(vim.fn.fnameescape(arg[1]))
local source = vim.api.nvim_get_current_buf()
wait_for('the server', function()
  local client = vim.lsp.get_clients({ bufnr = source })[1]
  return client and client.initialized
end)
vim.fn.search('strategy Pay')

answering({ 'Edit it first' }, code_action('Run Pay'))
assert(is_showing('.inputs.json'))
seen.sample = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true))
answering({ '<Esc>' }, write('{"cents": "many"}'))
answering({ 'Run', 'Run for real', '<Esc>' }, write('{"cents": 1250}'))
wait_for('the pause', function() return has_noticed('is paused') end)

vim.api.nvim_set_current_buf(source)
local handler = vim.fn.bufadd(vim.fs.dirname(vim.fs.dirname(arg[1])) .. '/handler.py')
vim.fn.bufload(handler)
vim.api.nvim_buf_set_lines(handler, 0, 0, true, { '# Not saved.' })
answering({ 'Use the saved files', 'Resume for real', 'Approve' }, code_action('Resume the run of Pay'))
wait_for('the report', function() return is_showing('.md') end)
seen.report = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, true), '\n')

vim.api.nvim_set_current_buf(source)
vim.api.nvim_buf_set_lines(source, -1, -1, true, { '', 'tool Ping', '    gives Text', '    requires network' })
vim.fn.search('tool Ping')
answering({ 'No', 'Write the files' }, code_action('Bind `Ping`'))
wait_for('the stub', function() return is_showing('ping.handler.py') end)

io.stdout:write(vim.json.encode(seen))
