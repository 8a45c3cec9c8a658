const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** These characters can make "001" read as "100", so each is shown by its number. */
const revealed = (text: string) =>
  text.replace(DIRECTION_CONTROLS, (mark) => `‹U+${mark.charCodeAt(0).toString(16).toUpperCase()}›`);

/** Words that an agent or an app chose. They are boxed and set in another type, so that they never pass for ours. */
export function Quote({ text }: { text: string }) {
  return <bdi class="quote">{revealed(text)}</bdi>;
}

/** A quote under a caption that says whose it is. */
export function Said({ by, text }: { by: string; text: string }) {
  return (
    <figure class="said">
      <figcaption>{by}</figcaption>
      <Quote text={text} />
    </figure>
  );
}
