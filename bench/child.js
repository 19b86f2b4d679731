// Runs one contender once, in a process of its own, and prints its figure.
const [file, name, ...args] = process.argv.slice(2);
const work = await import(`./work/${file}.js`);
console.log(JSON.stringify(await work[name](...args.map((arg) => JSON.parse(arg)))));
process.exit();
