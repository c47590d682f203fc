-- A mix of what interpreters do. Usage: lua load.lua ROUNDS SEED
local rounds, state = tonumber(arg[1]), tonumber(arg[2])

local function random(limit)
  state = (state * 1103515245 + 12345) % 2147483648
  return state // 256 % limit + 1
end

local function word()
  local letters = {}
  for i = 1, 2 + random(6) do letters[i] = string.char(96 + random(26)) end
  return table.concat(letters)
end

local function count_words()
  local words, seen, distinct = {}, {}, 0
  for i = 1, 100 + random(200) do words[i] = word() end
  local text = table.concat(words, " "):gsub("[aeiou]", string.upper)
  for found in text:gmatch("%a+") do
    if not seen[found] then distinct = distinct + 1 end
    seen[found] = (seen[found] or 0) + 1
  end
  return distinct + #string.format("%5d %q %.3f", distinct, words[1], distinct / 7)
end

local function sort_records()
  local records = {}
  for i = 1, 50 + random(150) do records[i] = { key = random(1000), id = i } end
  table.sort(records, function(a, b) return a.key < b.key or a.key == b.key and a.id < b.id end)
  return records[#records // 2].key
end

local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end

local function sieve()
  local limit, composite, primes = 1000 + random(3000), {}, 0
  for n = 2, limit do
    if not composite[n] then
      primes = primes + 1
      for multiple = n * n, limit, n do composite[multiple] = true end
    end
  end
  return primes
end

local Vector = {}
Vector.__index = Vector
Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x, y = a.y + b.y }, Vector) end
function Vector:length() return math.sqrt(self.x * self.x + self.y * self.y) end

local function walk()
  local position = setmetatable({ x = 0.0, y = 0.0 }, Vector)
  for _ = 1, 100 + random(300) do position = position + { x = random(9) - 5, y = random(9) - 5 } end
  return math.floor(position:length())
end

local jobs = { count_words, sort_records, function() return size(tree(5 + random(4))) end, sieve, walk }
local sum = 0
for _ = 1, rounds do sum = (sum * 31 + jobs[random(#jobs)]()) % 1000000007 end
print(sum)
