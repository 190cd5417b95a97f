// Unpacks the C and C++ dependencies from Debian's source packages. On other systems CMake's
// FetchContent downloads the same commits (cmake/dependencies.cmake).
import {spawnSync} from 'node:child_process';
import {createHash} from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import {CACHE, capture, run} from './shell.mjs';

const SUITE = 'trixie';
const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

const SOURCES = [
  {
    name: 'xnnpack',
    version: '4ea82e5',
    sha256: '90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99',
    topLevelFolders: 0,
  },
  {
    name: 'pthreadpool',
    version: '560c60d',
    sha256: '4cc3cbd933b28131d2a34edc54f76af9fb41bc490af5eae1a5bd3cd07ea90708',
    topLevelFolders: 1,
  },
  {
    name: 'protozero',
    version: '1.8.1',
    sha256: '6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25',
    topLevelFolders: 1,
  },
  {
    name: 'flatbuffers',
    version: '23.5.26',
    sha256: '0d309fd2c47bbbebd450e68d1419c336d53d1b8f5ce47e1f1f7f28f452fc6f3b',
    topLevelFolders: 1,
  },
  {
    name: 'googletest',
    version: '1.16.0',
    sha256: '2f54382b5d13d6cd0be2afc524f1e510d37f8ba78c2d439c5bea64ef37e30d01',
    topLevelFolders: 1,
  },
];

/** @typedef {(typeof SOURCES)[number]} Source */

/** @param {Source} source */
const directoryOf = ({name, version}) => path.join(CACHE, 'sources', `${name}-${version}`);

/** The machine's own Debian mirror, or undefined on other systems. */
function debianMirror() {
  /** @param {string} filter */
  const uris = (filter) =>
    capture('apt-get', ['indextargets', '--format', '$(REPO_URI)', filter])?.split('\n') ?? [];
  // Labels are known only once apt has fetched its lists, which a fresh container has not.
  return (
    uris('Label: Debian').find(Boolean) ??
    uris('--no-release-info').find((uri) => /\/debian\/?$/.test(uri))
  );
}

/**
 * Downloads source packages with a private apt state, which leaves the system's untouched.
 * @param {string} mirror
 * @param {string} work An empty folder, which receives the tarballs.
 * @param {Source[]} sources
 */
function download(mirror, work, sources) {
  for (const folder of ['parts', 'lists/partial', 'cache']) {
    fs.mkdirSync(path.join(work, folder), {recursive: true});
  }
  const list = path.join(work, 'sources.list');
  fs.writeFileSync(list, `deb-src [signed-by=${KEYRING}] ${mirror} ${SUITE} main\n`);
  const options = [
    `Dir::Etc::SourceList=${list}`,
    `Dir::Etc::SourceParts=${work}/parts`,
    `Dir::State::Lists=${work}/lists`,
    `Dir::Cache=${work}/cache`,
  ].flatMap((option) => ['-o', option]);
  // The exit status is no guide: apt also fails when only Debian's own patches are missing.
  spawnSync('apt-get', [...options, 'update'], {cwd: work});
  for (const {name} of sources) {
    spawnSync('apt-get', [...options, 'source', '--download-only', name], {cwd: work});
  }
}

/**
 * Unpacks the tarball that has the source's checksum, if one arrived.
 * @param {string} work
 * @param {Source} source
 */
function unpack(work, source) {
  const tarball = fs
    .readdirSync(work)
    .filter((file) => file.startsWith(source.name) && file.includes('.orig.'))
    .map((file) => path.join(work, file))
    .find(
      (file) => createHash('sha256').update(fs.readFileSync(file)).digest('hex') === source.sha256,
    );
  if (!tarball) {
    console.warn(`Debian's mirror has no ${source.name} ${source.version}; CMake will fetch it.`);
    return;
  }
  const unpacked = path.join(work, `${source.name}.unpacked`);
  fs.mkdirSync(unpacked);
  run('tar', ['-xf', tarball, '-C', unpacked, `--strip-components=${source.topLevelFolders}`]);
  fs.renameSync(unpacked, directoryOf(source));
}

/** Fetches what is missing, and returns the CMake arguments that point at the local sources. */
export function ensureSources() {
  const missing = SOURCES.filter((source) => !fs.existsSync(directoryOf(source)));
  const mirror = missing.length > 0 && debianMirror();
  if (mirror) {
    console.error(`Fetching the sources of ${missing.map(({name}) => name).join(', ')}`);
    fs.mkdirSync(path.join(CACHE, 'sources'), {recursive: true});
    const work = fs.mkdtempSync(path.join(CACHE, 'sources', 'download-'));
    try {
      download(mirror, work, missing);
      for (const source of missing) unpack(work, source);
    } finally {
      fs.rmSync(work, {recursive: true});
    }
  }
  return SOURCES.filter((source) => fs.existsSync(directoryOf(source))).map(
    (source) => `-DFETCHCONTENT_SOURCE_DIR_${source.name.toUpperCase()}=${directoryOf(source)}`,
  );
}
