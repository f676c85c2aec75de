demos = {}
foreach name : ['life_cycle', 'producer_consumer', 'pipeline']
  demos += {name: executable(name, name + '.cpp', dependencies: mayfly_dep)}
endforeach
