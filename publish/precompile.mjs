// Run in the site's runtime folder. Pyodide's standard library comes as source, and compiling it is
// most of an explorer's wait, so this swaps the modules that a page imports for their bytecode.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { loadPyodide } = await import(pathToFileURL("pyodide.mjs"));
const pyodide = await loadPyodide({ indexURL: `${process.cwd()}/` });
pyodide.unpackArchive(new Uint8Array(readFileSync("python.zip")), "zip");
pyodide.runPython(`
import bridge, gpukit.llm.simulation, gpukit.notebook.exercise, statistics
import importlib.util, marshal, os, sys, zipfile

library = os.path.dirname(zipfile.__path__[0])
imported = {getattr(module, "__file__", None) for module in sys.modules.values()}
header = importlib.util.MAGIC_NUMBER + bytes(12)
with zipfile.ZipFile(library) as old, zipfile.ZipFile("/tmp/compiled.zip", "w") as new:
    for name in old.namelist():
        path, content = f"{library}/{name}", old.read(name)
        if path in imported:
            name, content = f"{name}c", header + marshal.dumps(compile(content, path, "exec"))
        new.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
`);
writeFileSync("python_stdlib.zip", pyodide.FS.readFile("/tmp/compiled.zip"));
