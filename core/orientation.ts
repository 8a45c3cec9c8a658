/** In the order of Android's rotations on a phone: each is a quarter turn further anticlockwise. */
export const ORIENTATIONS = ['portrait', 'landscape', 'reverse_portrait', 'reverse_landscape'] as const;
export type Orientation = (typeof ORIENTATIONS)[number];
