import { sh } from './script.js';

/**
 * Succeeds if the phone has root, and sets `$root` to the prefix that runs a command with it.
 * Only a debuggable build's `su` is tried: any other would put a prompt on the screen.
 */
export const FIND_ROOT = sh`
  if (( USER_ID == 0 )); then root=; elif [[ $(getprop ro.debuggable) = 1 ]]; then root='su 0'; else root=false; fi
  [[ $($root id -u) = 0 ]]`;
