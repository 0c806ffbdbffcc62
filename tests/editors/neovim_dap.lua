-- Loads the page's nvim-dap configuration, and prints the adapter and the launches that it defines.
-- nvim-dap is not installed, so its two tables are given here, and its expansion of a launch is done here.
local configuration, source, entry, inputs = unpack(arg)
local dap = { adapters = {}, configurations = {} }
package.loaded.dap = dap
dofile(configuration)
vim.cmd.edit(vim.fn.fnameescape(source))

local typed = { ['Entry: '] = entry, ['Inputs, as JSON: '] = inputs }
vim.fn.input = function(prompt) return typed[prompt] end

local function expanded(value)
  if type(value) == 'function' then return value() end
  return value == '${file}' and vim.fn.expand('%:p') or value
end

local launches = {}
for _, launch in ipairs(dap.configurations[vim.bo.filetype]) do
  launches[launch.name] = { adapter = dap.adapters[launch.type], arguments = vim.tbl_map(expanded, launch) }
end
io.write(vim.json.encode(launches))
