import {agrees, integers, splits, tf} from './support.mjs';

agrees('the string ops', (r) => {
  const texts = r.list(3, () => r.list(r.int(0, 6), () => r.pick('a', 'b', ' ', ',')).join(''));
  const rows = splits(r, 3);
  return [
    ...Object.values(tf.string.stringSplit(texts, r.pick('', ' ', ' ,'), r.flip())),
    ...Object.values(
      tf.string.stringNGrams(
        r.tensor([rows.at(-1)], 'string'),
        integers(rows),
        '|',
        [r.int(1, 4), 3],
        '<',
        '>',
        r.int(-1, 2),
        r.flip(),
      ),
    ),
    tf.string.staticRegexReplace(texts, 'a+', '[$&]', r.flip()),
    tf.string.stringToHashBucketFast(texts, 1000),
  ];
});
