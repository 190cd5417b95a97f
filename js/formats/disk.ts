// Under Node, the binary reads straight from the file.
import {closeSync, fstatSync, openSync, readSync, realpathSync} from 'node:fs';
import {dirname, isAbsolute, join, relative, sep} from 'node:path';
import {fileURLToPath} from 'node:url';

import type {Disk} from './files';

const pathOf = (location: string) =>
  location.startsWith('file:') ? fileURLToPath(location) : location;

export const disk: Disk = {
  open(location, ends) {
    const descriptor = openSync(pathOf(location), 'r');
    ends.push(() => closeSync(descriptor));
    return {
      size: fstatSync(descriptor).size,
      read: (to, offset) => readSync(descriptor, to, 0, to.length, offset),
    };
  },

  pathBeside(location, name) {
    const model = pathOf(location);
    const file = realpathSync(join(dirname(model), name));
    // A cache of downloads may link both the model and its data into another folder.
    const folders = [realpathSync(dirname(model)), dirname(realpathSync(model))];
    const ways = folders.map((folder) => relative(folder, file));
    if (ways.every((way) => way.split(sep)[0] === '..' || isAbsolute(way))) {
      throw new Error(
        `its external data '${name}' is a link that leads out of the model's folder.`,
      );
    }
    return file;
  },
};
