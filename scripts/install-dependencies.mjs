// Lets `npm test` and `npm run demo` work in a fresh clone. It runs before any dependency exists, so it uses none.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readFileSync } from 'node:fs';

const root = new URL('..', import.meta.url);

function packagesIn(lockFile) {
  const path = new URL(lockFile, root);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

function isCurrent() {
  // A link belongs to another checkout, which `npm ci` would empty.
  if (lstatSync(new URL('node_modules', root), { throwIfNoEntry: false })?.isSymbolicLink()) return true;
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) =>
      path === '' || (installed[path] ? installed[path].version === version : optional),
  );
}

if (!isCurrent()) {
  console.error('Installing npm dependencies…');
  // Every native part comes prebuilt in a package, so no install script is needed.
  const install = 'npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error';
  process.exitCode = spawnSync(install, { cwd: root, shell: true, stdio: 'inherit' }).status ?? 1;
}
