function inner(turns) {
  let total = 0;
  for (let turn = 0; turn < turns; turn++) total = (total * 31 + turn) | 0;
  return total;
}

function outer() {
  let total = 0;
  for (let round = 0; round < 100; round++) total += inner(10000);
  return total;
}

const start = process.cpuUsage();
while (process.cpuUsage(start).user < 1e6) outer();
console.log(process.pid);
