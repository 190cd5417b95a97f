import {readFile, realpath} from 'node:fs/promises';
import {dirname, isAbsolute, join, relative, sep} from 'node:path';
import {fileURLToPath} from 'node:url';

import type {Disk} from './files';
import {fail} from './tensors';

const pathOf = (location: string) =>
  location.startsWith('file:') ? fileURLToPath(location) : location;

export const disk: Disk = {
  read: (location) => readFile(pathOf(location)),

  async readBeside(location, name) {
    const model = pathOf(location);
    const file = await realpath(join(dirname(model), name));
    // A cache of downloads may link both the model and its data into another folder.
    const folders = [await realpath(dirname(model)), dirname(await realpath(model))];
    const ways = folders.map((folder) => relative(folder, file));
    if (ways.every((way) => way.split(sep)[0] === '..' || isAbsolute(way))) {
      fail(`its external data '${name}' is a link that leads out of the model's folder.`);
    }
    return readFile(file);
  },
};
