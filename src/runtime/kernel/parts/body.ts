/** An agent's function. Only the API layer knows the type of the context that it takes. */
export type BodyFunction = (ctx: never) => unknown;

/** The call in its parent's journal that spawned an agent. */
export interface SpawnCall {
  readonly inReplay: boolean;
  save(fields: { readonly unkept: true }): void;
}

export interface Returned {
  readonly value: unknown;
  /** The text of its `completed` message. */
  readonly summary: string;
}

/** An agent's function and input, and what came of running it. */
export class Body {
  #run: BodyFunction | undefined;
  #input: unknown;
  #version: number | undefined;
  #unkept = false;
  #spawn: SpawnCall | undefined;
  #held = false;
  #returned: Returned | undefined;
  #thrown: { readonly error: unknown } | undefined;

  constructor(input: unknown) {
    this.#input = input;
  }

  get input(): unknown {
    return this.#input;
  }

  /** The version of the definition that began the run, if that gave one. */
  get version(): number | undefined {
    return this.#version;
  }

  /** Whether it returned a value that a store cannot keep. */
  get unkept(): boolean {
    return this.#unkept;
  }

  /** Whether a replay of its parent comes to its spawn again. */
  get respawned(): boolean {
    return this.#spawn?.inReplay === true;
  }

  /** Whether its spawn may be a divergence of its parent. Until that is decided it must not begin, and only its parent resumes it. */
  get held(): boolean {
    return this.#held;
  }

  setVersion(version: number | undefined): void {
    this.#version = version;
  }

  /** Notes that a store cannot keep its value. A replay of its parent then runs it again to get the value. */
  markUnkept(): void {
    this.#unkept = this.#spawn !== undefined;
    this.#spawn?.save({ unkept: true });
  }

  setSpawn(call: SpawnCall | undefined): void {
    this.#spawn = call;
  }

  setHeld(held: boolean): void {
    this.#held = held;
  }

  /** Kept for a retry of an agent that has no name to be found by. */
  get run(): BodyFunction | undefined {
    return this.#run;
  }

  get returned(): Returned | undefined {
    return this.#returned;
  }

  get thrown(): { readonly error: unknown } | undefined {
    return this.#thrown;
  }

  setFunction(run: BodyFunction): void {
    this.#run = run;
  }

  /** For an agent that runs again after a restart, whose input comes from the store. */
  restoreInput(input: unknown): void {
    this.#input = input;
  }

  recordReturn(returned: Returned | undefined): void {
    this.#returned = returned;
  }

  recordThrow(error: unknown): void {
    this.#thrown = { error };
  }

  forgetThrown(): void {
    this.#thrown = undefined;
  }

  /** Frees what an ended agent no longer needs. What it threw stays, for `result()` to throw again. */
  release(): void {
    this.#run = this.#input = this.#spawn = this.#returned = undefined;
  }
}
