/** Why a person is asked about a call that a restart cut off. */
export const MAY_HAVE_RUN =
  "This call started before a restart and did not finish, so it may have run. Allowing it runs it again.";
