// node tint.mjs DAWN FILE...: prints Tint's errors and warnings, and fails if there are any.
import fs from "node:fs";
import path from "node:path";

const [dawn, ...files] = process.argv.slice(2);
const gpu = (await import(path.resolve(dawn, "index.js"))).create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["shader-f16", "subgroups"] });

// Cooperative matrices are an extension of wgpu's own.
const shaders = files
  .map((file) => ({ file, code: fs.readFileSync(file, "utf8") }))
  .filter(({ code }) => !code.includes("wgpu_cooperative_matrix"));
let accepted = 0;
for (const { file, code } of shaders) {
  // naga refuses this directive, which the specification asks for.
  const directive = code.includes("subgroup_id") ? "enable subgroups; " : "";
  device.pushErrorScope("validation");
  const { messages } = await device.createShaderModule({ code: directive + code }).getCompilationInfo();
  const refusal = await device.popErrorScope();
  messages.forEach((it) => console.log(`${file}:${it.lineNum}: ${it.type}: ${it.message}`));
  if (!refusal && messages.length === 0) accepted += 1;
}
console.log(`Tint accepts ${accepted} of ${shaders.length} shaders`);
process.exit(accepted > 0 && accepted === shaders.length ? 0 : 1);
