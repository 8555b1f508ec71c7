import { newProblem, type Problem } from '../../api/reasons.js';

/** The shortest way by which a set comes to depend on itself, if there is one. */
export function findDependencyCycle(name: string, dependenciesOf: (name: string) => string[]): Problem | undefined {
  const routes = new Map([[name, [name]]]);
  // The loop also visits the routes that it adds, which makes it a breadth-first search.
  for (const [current, route] of routes) {
    for (const next of dependenciesOf(current)) {
      if (next === name) {
        return newProblem('DependencyCycle', `dependsOn forms a cycle: ${[...route, name].join(' -> ')}`);
      }
      if (!routes.has(next)) routes.set(next, [...route, next]);
    }
  }
  return undefined;
}
