import {agrees, complex, tf} from './support.mjs';

agrees(
  'fft',
  (r) => {
    const x = complex(r, [r.int(1, 9), r.pick(r.int(1, 70), 2 ** r.int(0, 8))]);
    return [tf.fft(x), tf.ifft(x)];
  },
  {tolerance: 1e-4},
);
