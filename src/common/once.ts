/** Works something out once for each object that it is asked about. */
export function once<Subject extends object, Result>(work: (subject: Subject) => Result): (subject: Subject) => Result {
  const results = new WeakMap<Subject, Result>();
  return (subject) => {
    if (!results.has(subject)) results.set(subject, work(subject));
    return results.get(subject) as Result;
  };
}
