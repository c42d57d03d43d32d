// Sends a component's events to the server one at a time.
//
// Streamlit keeps only the last of the events that arrive during a run, and a new run may cut the
// handling of an event short. So each event has an id, the next waits until the server has named
// that id as answered, and one that an idle server has not answered is sent again.

import { isServerIdle } from "./page.js";

const RESEND_MS = 1500;
const MOST_RESENDS = 3;

/** @typedef {() => object | undefined} Compose Gives the event, or nothing if none is called for. */

export class Outbox {
  /** @type {{ compose: Compose, gesture?: string }[]} */
  #waiting = [];
  /** @type {{ id: string } | undefined} */
  #sent;
  /** @type {Send} */
  #send = () => {};
  #timer = 0;
  #onEmpty;

  /** @param {() => void} onEmpty Called whenever the last event has been dealt with. */
  constructor(onEmpty = () => {}) {
    this.#onEmpty = onEmpty;
  }

  get isBusy() {
    return this.#sent !== undefined;
  }

  /**
   * Queue an event. It is composed when its turn comes, from what the component shows by then.
   * @param {Compose} compose
   * @param {string} [gesture] An event replaces a waiting one of the same gesture, such as a drag.
   */
  post(compose, gesture) {
    if (gesture && this.#waiting.at(-1)?.gesture === gesture) this.#waiting.pop();
    this.#waiting.push({ compose, gesture });
    if (!this.isBusy) this.#sendNext();
  }

  /**
   * Take note of new data from the server.
   * @param {Answer} answer
   * @param {Send} send
   */
  receive({ answered }, send) {
    this.#send = send;
    if (this.#sent?.id === answered) this.#sendNext();
  }

  close() {
    clearInterval(this.#timer);
    this.#waiting = [];
    this.#sent = undefined;
  }

  #sendNext() {
    clearInterval(this.#timer);
    this.#sent = undefined;
    while (!this.#sent && this.#waiting.length) {
      const event = this.#waiting.shift()?.compose();
      if (event) this.#sent = { ...event, id: `${Date.now()} ${Math.random()}` };
    }
    if (this.#sent) this.#sendUntilAnswered();
    else this.#onEmpty();
  }

  #sendUntilAnswered() {
    let resends = 0;
    this.#send("event", this.#sent);
    this.#timer = setInterval(() => {
      if (!isServerIdle()) return;
      resends += 1;
      if (resends <= MOST_RESENDS) {
        this.#send("event", this.#sent);
      } else {
        this.close();
        this.#onEmpty();
      }
    }, RESEND_MS);
  }
}
