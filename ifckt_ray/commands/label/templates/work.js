// The user's work: each frame's state, the history of changes, and their copy in the browser's storage.
// A state is {points, done}, with points as [x, y] in the frame's pixels. A state is replaced and never changed.
// A frame that is begun and not done is a draft.

const isSameState = (first, second) => first.done === second.done && String(first.points) === String(second.points);

class Work {
  // `changed` is called after every change, also after one that was made in another tab.
  constructor(frames, changed) {
    this.frames = frames;
    this.changed = changed;
    this.undone = [];
    this.history = [];
    this.storageFailed = false;
    // Some browsers give all local files one storage, so the keys hold the page's path.
    this.prefix = `ifckt-label:${location.pathname}:`;
    this.firstStates = frames.map((frame) => countable({ points: frame.guesses, done: false }, frame));
    this.restore();
    addEventListener("storage", (event) => {
      if (!event.key?.startsWith(this.prefix) || event.key === `${this.prefix}current`) return;
      this.history = [];
      this.undone = [];
      this.restore();
      changed();
    });
  }

  restore() {
    this.states = this.frames.map((frame, index) => {
      const kept = this.recall(frame.id);
      return kept ? countable(kept, frame) : this.firstStates[index];
    });
    this.saved = this.recall("saved") ?? false;
  }

  recall(key) {
    try {
      return JSON.parse(localStorage.getItem(this.prefix + key));
    } catch {
      return null;
    }
  }

  keep(key, value) {
    try {
      localStorage.setItem(this.prefix + key, JSON.stringify(value));
    } catch {
      this.storageFailed = true;
    }
  }

  // Make one step that can be undone. `step` is a list of [frame index, new state].
  change(step) {
    this.undone = [];
    this.history.push(this.apply(step));
    this.changed();
  }

  edit(index, parts) {
    this.change([[index, { ...this.states[index], ...parts }]]);
  }

  // `undo` and `redo` return the indices of the frames that they changed.
  undo() {
    return this.replay(this.history, this.undone);
  }

  redo() {
    return this.replay(this.undone, this.history);
  }

  replay(from, to) {
    const step = from.pop();
    if (!step) return [];
    to.push(this.apply(step));
    this.changed();
    return step.map(([index]) => index);
  }

  // Apply a step, and return the step that reverses it.
  apply(step) {
    const reverse = step.map(([index]) => [index, this.states[index]]);
    for (const [index, state] of step) {
      this.states[index] = state;
      this.keep(this.frames[index].id, this.isBegun(index) ? state : null);
    }
    this.setSaved(false);
    return reverse;
  }

  setSaved(saved) {
    this.saved = saved;
    this.keep("saved", saved);
  }

  get unsaved() {
    return !this.saved && this.begun().length > 0;
  }

  isBegun(index) {
    return this.states[index] !== this.firstStates[index];
  }

  // The indices of the drafts and of the frames that are done.
  begun() {
    return [...this.states.keys()].filter((index) => this.isBegun(index));
  }
}
