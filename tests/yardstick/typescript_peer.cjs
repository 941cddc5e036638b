// Prints what TypeScript's own resolver and checker make of ./src: each import, and each export with its home.
const path = require("node:path");
const ts = require(process.argv[2]);

const settings = ts.readConfigFile("tsconfig.json", ts.sys.readFile).config ?? {};
const options = {
  ...ts.parseJsonConfigFileContent(settings, ts.sys, process.cwd()).options,
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  jsx: ts.JsxEmit.Preserve,
  resolveJsonModule: true,
  types: [],
};
const names = ts.sys.readDirectory(path.resolve("src"), [".ts", ".tsx"]);
const program = ts.createProgram(names, options);
const checker = program.getTypeChecker();
const relative = (name) => path.relative(".", name);
const found = { imports: [], exports: [] };

for (const name of names) {
  const file = program.getSourceFile(name);
  for (const specifier of file.imports) {
    const resolved = ts.resolveModuleName(specifier.text, name, options, ts.sys).resolvedModule;
    if (resolved && !resolved.isExternalLibraryImport) {
      found.imports.push([relative(name), relative(resolved.resolvedFileName)]);
    }
  }
  const module = checker.getSymbolAtLocation(file);
  for (const symbol of module ? checker.getExportsOfModule(module) : []) {
    // As far as the aliases lead within the package.
    let last = symbol;
    while (last.flags & ts.SymbolFlags.Alias && checker.getImmediateAliasedSymbol(last)?.declarations?.length) {
      last = checker.getImmediateAliasedSymbol(last);
    }
    found.exports.push([relative(name), symbol.name, relative(last.declarations[0].getSourceFile().fileName)]);
  }
}
console.log(JSON.stringify(found));
