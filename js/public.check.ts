// Fails to compile if an entry point's exports and js/public.d.ts disagree.
import type * as forBundlers from './index';
import type * as inline from './index.inline';
import type * as forNode from './index.node';
import type * as declared from './public';

/** Users never construct the class, so only its instances have to match. */
type Declared = Omit<typeof declared, 'BackendWasm'> & {
  BackendWasm: {prototype: declared.BackendWasm};
};

type Matches<Entry extends Declared & Record<Exclude<keyof Entry, keyof Declared>, never>> = Entry;

export type Checked = [
  Matches<typeof forBundlers>,
  Matches<typeof inline>,
  Matches<typeof forNode>,
];
