// Usage: node devtools.mjs ENGINE TRACE. Prints how many slices the engine keeps for each stack.
import {pathToFileURL} from 'node:url';

const [engine, path] = process.argv.slice(2);
const {analyzeTrace} = await import(pathToFileURL(`${engine}/analyze-trace.mjs`));
const {parsedTrace} = await analyzeTrace(path);
const counts = {};

function visit(node, around) {
  const stack = node.entry.ph === 'X' ? [...around, node.entry.name] : around;
  if (stack !== around) {
    const key = JSON.stringify(stack);
    counts[key] = (counts[key] ?? 0) + 1;
  }
  node.children.forEach(child => visit(child, stack));
}

for (const {threads} of parsedTrace.data.Renderer.processes.values())
  for (const {tree} of threads.values())
    tree?.roots.forEach(root => visit(root, []));
console.log(JSON.stringify(counts));
