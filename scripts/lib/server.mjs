// A web server on the loopback address, for the demo, the benchmark and the tests.
import {once} from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

/** The headers that let a page share memory with its workers. */
export const ISOLATED = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

/** @type {Record<string, string>} */
const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html',
  '.jpg': 'image/jpeg',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};

/**
 * @typedef {object} Reply
 * @property {number} [status]
 * @property {string} [type]
 * @property {string | Buffer} [body]
 * @property {Record<string, string>} [headers] ISOLATED, if absent.
 */

/**
 * @param {string} file
 * @returns {Reply}
 */
export function fileReply(file) {
  const type = TYPES[path.extname(file)];
  const exists = fs.existsSync(file) && fs.statSync(file).isFile();
  return exists ? {type, body: fs.readFileSync(file)} : {type, status: 404};
}

/**
 * Replies with a file of the first folder whose prefix starts the path.
 * @param {Record<string, string>} folders By prefix, which begins and ends with a slash.
 * @param {string} pathname
 * @returns {Reply}
 */
export function folderReply(folders, pathname) {
  const prefix = Object.keys(folders).find((start) => pathname.startsWith(start));
  if (!prefix) return {status: 404};
  return fileReply(path.join(folders[prefix], pathname.slice(prefix.length)));
}

/**
 * @param {(pathname: string) => Reply} replyTo Its argument has no `..`, and is not decoded.
 * @param {number} port Any free one, if 0.
 */
export async function startServer(replyTo, port = 0) {
  const server = http.createServer((request, response) => {
    const url = new URL('http://localhost');
    url.pathname = String(request.url).split('?')[0];
    const {status = 200, type, body, headers = ISOLATED} = replyTo(url.pathname);
    response.writeHead(status, {...headers, 'Content-Type': type ?? 'application/octet-stream'});
    response.end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const address = /** @type {import('node:net').AddressInfo} */ (server.address());
  return {
    origin: `http://127.0.0.1:${address.port}`,
    close: () => server.close().closeAllConnections(),
  };
}
