# Model-written and model-labelled. Kind → prompt → the things whose photos are right, or nothing if none is.
# A thing is a key of captions.yaml, a folder of the photos, or a pattern in `distractors`.
distractors:
  banana: '\bbananas?\b(?! (split|bread|peel|tree|slices?|pepper|plant|cake|pudding))'
  knife: '\bkni(fe|ves)\b'
  goose: '\bg(oo|ee)se\b'
  rose: '\broses?\b'
  sunflower: '\bsun ?flowers?\b'
  apple: '\bapples?\b(?! (laptop|computer|juice|pie|keyboard|mouse|logo|products?|slices|desktop|monitor|cider))'
  lemon: '\blemons?\b(?! (cake|juice|pie))'
  pineapple: '\bpineapples?\b'
  tomato: '\btomato(es)?\b(?! (sauce|soup))'
  retriever: '\bretriever\b'
  german_shepherd: '\bgerman shep'
  ox: '\box(en)?\b'
  pumpkin: '\bpumpkins?\b(?! (pie|soup))'
  b747: '\b747\b'
  giraffe: '\bgiraffes?\b'
  zebra: '\bzebras?\b'
  hydrant: '\bhydrants?\b'
  teddy: '\bteddy ?bears?\b'
  hot_dog: '\bhot ?dogs?\b'
  bear: '(?<!teddy )(?<!stuffed )(?<!toy )\bbears?\b'
  dog: '(?<!hot )(?<!chili )(?<!corn )\bdogs?\b(?!-shaped)'
  skateboard: '\bskate ?boards?\b'
  sheep: '\bsheep\b'
  broccoli: '\bbrocc?oli\b'
  meter: '\bparking meters?\b'
  bus: '\bdouble.deck(er|ed)\b'
  flamingo: '\bflamingo'
  chihuahua: '\bchihuahua'
  dachshund: '\bdachshund'
  granny_smith: 'granny smith'
  kiwi: '\bkiwis?\b'
  garlic: '\bgarlic\b(?! bread)'
  sweet_potato: 'sweet potato'
  aubergine: 'eggplant'
  daisy: '\bdais(y|ies)'
  eiffel: 'eiffel tower'
  coke: 'coca.?cola'
  watermelon: 'water ?melon'
  avocado: 'avocado'
  lime: '\blimes?\b(?! green)'
  mango: '\bmango'
  zucchini: 'zucchini'
  asparagus: 'asparagus'
  wheelbarrow: 'wheel ?barrow'
  moose: '\bmoose\b'
  pepsi: 'pepsi'
  cherry: '\bcherr(y|ies)\b(?! (wood|tomato|blossom))'
  telescope: 'telescope'
  rhinoceros: 'rhinoceros'
  almond: '\balmonds\b'
  lavender: 'lavender flower'
  walnut: '\bwalnuts\b'
  grapefruit: 'grapefruit'
  seahorse: seahorse
  vespa: vespa
  yamaha: 'yamaha motorcycle'
  eclair: 'eclair'
  snowman: 'snowm[ae]n'
  guinness: 'guinn?ess'
  papaya: 'papaya'
  cabbage: 'cabbage'
  penny: 'penny.farthing'
  gopro: 'go ?pro'
  deere: 'john deere'
  p51: 'p-51'
  windmill: windmill
  iguana: iguana
  boomerang: boomerang
  cinnamon_things: cinnamon bun
  cranberry_things: cranberry sauce
  obelisk: obelisk
  whisker: whisker
  rickshaw: rickshaw
  warthog: warthog
  trophy: troph(y|ies)
  torch: tiki torch
  domino: dominoes
  bento: bento box
  weather_vane: weather.?vane
# Split by a seed into a half for tuning and a half set aside.
first:
  plain:
    Granny Smith: granny_smith
    Pink Lady apple: pink_lady
    kiwi: kiwi
    garlic: garlic
    cantaloupe: cantaloupe
    passion fruit: passion_fruit
    sweet potato: sweet_potato
    Conference pear: conference
    satsuma: satsumas
    eggplant: aubergine
    dandelion: dandelion
    daisy: daisy
    sloth plushie: grey_sloth_plushie
    Labubu: labubu
    axolotl: axolotl
    okapi: okapi
    pangolin: pangolin
    shoebill: shoebill
    Komondor: komondor
    astrolabe: astrolabe
    Fender Stratocaster: strat
    Lamborghini Countach: countach
    barcelona chair: barcelona_chair
    eiffel tower: eiffel
    Maine Coon: maine_coon
    giraffe: giraffe
    fire hydrant: hydrant
    parking meter: meter
    double decker bus: bus
    Rolleiflex: rolleiflex
    typewriter: typewriter
    Bialetti Moka: moka
    hoverfly:
    Stradivarius violin:
    Bucovina shepherd dog:
    Eames lounge chair:
    Kouign-amann:
    Isetta bubble car:
    Venus flytrap:
    theremin:
    Fabergé egg:
    narwhal:
    Fender Telecaster:
    Lamborghini Miura:
    Škoda Fabia:
    IKEA Malm:
    Gibson Flying V:
    Arla oat milk:
    Oatly vanilla yoghurt:
    Tropicana apple juice:
    Fuji apple:
    Bartlett pear:
    honeydew melon:
    Australian shepherd:
    Labrador retriever puppy in a basket:
    Nintendo GameCube:
    Bialetti Brikka:
    Vespa Sprint:
  letters and digits:
    F16: f16
    f 16: f16
    F-35: f35
    F15: f15
    B-52: b52
    B17: b17
    Mig 21: mig21
    mig21: mig21
    Airbus A-380: a380
    DC3: dc3
    BMW319: bmw319
    bmw 328: bmw328
    300SL: sl300
    Mercedes 190SL: sl190
    Citroen 2CV: citroen_2cv
    Mazda RX7: rx7
    Nissan GTR: gtr
    T34 tank: t34
    iphone15: iphone15
    Playstation5: ps5
    Gameboy: gameboy
    Nikon D-850: d850
    Shure SM 58: sm58
    TR808: tr808
    Sony WH1000XM4: wh1000
    R2D2: r2d2
    WD40: wd40
    cocacola: coke
    Kitchen Aid mixer: kitchenaid
    rubiks cube: rubik
    water melon: watermelon
    starfish: starfish
    sea horse: seahorse
    Golf Mk 2: golf2
    Chanel No. 5: chanel5
    Jaguar E type: e_type
  model numbers:
    Ford Model A: model_a
    ford model t: model_t
    Mercedes C-Class: c_class
    mercedes e class: e_class
    Tesla Model 3: tesla3
    Tesla Model S: tesla_s
    iPhone 14: iphone14
    iPhone 14 Pro: iphone14pro
    Galaxy S24: s24
    Galaxy S24+: s24plus
    PlayStation 4: ps4
    BMW M3: bmw_m3
    Boeing 747: b747
    Canon 5D Mark III: eos5d
    Air Jordan 1: jordan1
    Commodore 64: c64
    Leica M6: leica_m6
    Canon EOS 5D Mark 3: eos5d
    Mercedes A-Class:
    Mercedes S-Class:
    Ford Model B:
    Tesla Model X:
    Tesla Model Y:
    F-14:
    F22 Raptor:
    B-29:
    B-2 bomber:
    MiG-29:
    Airbus A350:
    Douglas DC-10:
    BMW 507:
    BMW 320i:
    BMW M5:
    Mercedes 280 SL:
    Ferrari F50:
    Porsche 917:
    Mazda RX-8:
    Jaguar F-Type:
    Cadillac 452:
    T-72 tank:
    iPhone 11:
    Galaxy S23:
    PlayStation 2:
    Nokia 3210:
    Nikon D750:
    Canon EOS 5D Mark IV:
    Leica M3:
    Roland TR-909:
    Shure SM57:
    Sony WH-1000XM5:
    Air Jordan 4:
    Air Max 97:
    Commodore 128:
    Golf Mk7:
    Chanel No 19:
    Moskvich 408:
    Peugeot 2008:
    Audi A4:
  units and sizes:
    Pineapple 1kg: pineapple
    Arla Milk 1.5L: arla_standard_milk
    Oatly oat milk 1 litre: oatly_oat_milk
    Lemons 500 g: lemon
    avocado 2-pack: avocado
    Bravo orange juice 2L: bravo_orange_juice
    Valio vanilla yoghurt 1000g: valio_vanilla_yoghurt
    Nutella 750g: nutella
    Heinz ketchup 20 oz: heinz
    Coca-Cola 33cl: coke
    iPhone 15 256GB: iphone15
    Le Creuset Dutch oven 28 cm: creuset
    Billy bookcase 40x28x106cm: billy
    Dr Martens 1460 size 42: martens
    3 limes: lime
    Sweet potatoes 2 lb bag: sweet_potato
    Leek 1 pc: leek
    "Arla sour cream 3dl 12%": arla_sour_cream
    Mango x2: mango
    Jägermeister 700 ml: jaeger
    Pepsi 330ml: pepsi
    Rhubarb 1kg:
    Heinz mustard 570 g:
    Marmite 400g:
    Persimmon 2-pack: persimmon
    Arla butter 500g:
    Pixel 8 128GB:
    Cherries 250g: cherry
  plurals:
    knives: knife swiss_knife penknife
    geese: goose
    wolf: wolf
    cactus: cactus saguaro
    octopi: octopus
    ox: ox
    maple leaves: leaf
    sourdough loaf: loaf
    shark tooth: tooth
    tartan scarf: scarf
    bracket fungus: fungus
    ladybird larvae: larva
    mango: mango
    daisies: daisy
    sextants: sextant
    flamingoes: flamingo
    lice:
    elves:
    hippopotami:
    dwarves:
  typos:
    retreiver: retriever
    Oatley oat milk: oatly_oat_milk
    pinapple: pineapple
    avacado: avocado
    pomegranite: pomegranate
    zuchini: zucchini
    asparagas: asparagus
    cantelope: cantaloupe
    dandylion: dandelion
    Lamborgini Countach: countach
    Volkswagon Beetle: beetle kaefer
    Porshe 911: p911
    axolotyl: axolotl
    dachsund: dachshund
    chihuaha: chihuahua
    cameleon: chameleon
    accordian: accordion
    Fender Stratocastor: strat
    Nutela: nutella
    girafe: giraffe
    brocoli: broccoli
    Valio vanilla yogurt: valio_vanilla_yoghurt
    colourful sneaker: colorful_sneaker
    gray sloth plushie: grey_sloth_plushie
    Ferarri F40: f40
    wheelbarow: wheelbarrow
    moose: moose
    lemur:
    mangrove:
    tapir:
    pangram:
    sexton:
    manga:
    garlick press:
    Lancia: stratos
    viola:
    otter:
    Nikkor:
    badger:
    papyrus:
  transliteration:
    Kaese: kaese
    Brötchen: broetchen
    VW Kaefer: kaefer beetle
    smorrebrod: smorrebrod
    Smoerrebroed: smorrebrod
    Weisswurst: weisswurst
    creme brulee: brulee
    jalapeno: jalapeno
    Skoda Octavia: skoda
    Poaeng: poang
    ikea poang: poang
    Haagen Dazs: haagen
    Jaegermeister: jaeger
    Lada Niva: niva
    samovar: samovar
    Москвич 412: moskvich
    матрёшка: matryoshka
    балалайка: balalaika
    αμφορεας: amphora
    ＢＭＷ　３１９: bmw319
    Lada Samara:
    Волга:
    Knoedel:
    Kaesekuchen: kaesekuchen
    гармонь:
    Müsli:
  Chinese and Japanese:
    招き猫: maneki
    だるま: daruma
    ダルマ: daruma
    東京タワー: tokyo_tower
    柴犬: shiba
    おにぎり: onigiri
    カメラ: camera_ja
    ピカチュウ: pikachu
    牛奶: milk_zh
    熊猫: panda_zh
    熊貓: panda_zh
    茶壶: teapot_zh
    灯笼: lantern_zh
    自行车: bicycle_zh
    苹果: apple_zh
    一只可爱的熊猫: panda_zh
    花瓶: vase_zh
    月饼: mooncake_zh
    かわいい柴犬: shiba
    maneki neko: maneki
    奶牛:
    猫:
    马:
    蜂蜜:
    草莓:
    汽车:
    熊:
    京都タワー:
    秋田犬:
    カメ:
    茶杯:
    海马:
  descriptive words:
    Banana Organic: banana
    a fresh tomato: vine_tomato tomato
    a ripe juicy mango: mango
    a whole pineapple on a white background: pineapple
    beautiful sunflower: sunflower
    a single rose, studio lighting: rose
    Cadillac 341 automobile car: cadillac341
    vintage BMW 319 automobile: bmw319
    a shiny red Ferrari F40: f40
    classic Citroen DS car, side view: citroen_ds
    1965 Jaguar E-Type sports car: e_type
    cute Labubu toy: labubu
    an adorable axolotl swimming: axolotl
    old brass sextant: sextant
    antique gramophone, highly detailed, 4k: gramophone
    a 3d model of a wheelbarrow: wheelbarrow
    F-16 fighter jet: f16
    Boeing B-52 Stratofortress bomber: b52
    Piaggio Vespa Primavera scooter: vespa
    Komondor dog: komondor
    shoebill bird: shoebill
    a small hedgehog sitting on a log: hedgehog
    retro Nokia 3310 phone: nokia3310
    a carton of Oatly oat milk: oatly_oat_milk
    low poly pangolin: pangolin
    photorealistic Leica M6 camera: leica_m6
    a bunch of fresh asparagus: asparagus
    Nintendo Game Boy handheld console: gameboy
    a big yellow bell pepper: yellow_bell_pepper
    an elegant wooden violin: violin
    a fluffy golden retriever dog: retriever
    a fresh durian:
    organic quince:
    a cute little quokka:
    purple bell pepper:
    vintage Bugatti Type 35 car:
    a red Ferrari Testarossa:
    antique brass telescope: telescope
    a shiny new tuba on a white background:
    snow leopard:
    white rhinoceros:
    golden lion tamarin:
    green sea turtle:
    blue whale:
    Tasmanian tiger:
    yellow submarine:
    giant squid:
    black widow:
    red fox:
  the very thing:
    apple: apple granny_smith pink_lady golden_delicious red_delicious
    lemon: lemon
    pumpkin: pumpkin
    tiger: tiger
    leopard: leopard
    hedgehog: hedgehog
    violin: violin
    jaguar: jaguar
    iPhone 15: iphone15
    PlayStation 5: ps5
    Porsche 911: p911
    Ferrari F40: f40
    Nutella: nutella
    Vespa: vespa
    knife: knife swiss_knife penknife
    bear: bear
    dog: dog white_dog german_shepherd retriever dachshund
    teddy bear: teddy bear_plushie
    hot dog: hot_dog
    tiger shark: tiger_shark
    pumpkin pie: pumpkin_pie
    iPhone 15 case: iphone_case
    PlayStation 5 controller: ps5_pad
    red panda: red_panda
    sea lion: sea_lion
    rhinoceros: rhinoceros
    lobster:
    whale:
    coconut:
    almond: almond
    lavender: lavender
    walnut: walnut
    trumpet:
    grapefruit: grapefruit
    iPhone 13:
    iPhone 12:
    Taj Mahal:
    teddy bear cactus:
    milk snake:
    strawberry poison frog:
    banana slug:
    zebra finch:
    elephant seal:
    Apple Lisa computer:
    kiwi bird:
    Labubu backpack:
    pineapple sage:
    garlic press:
    ginger beer:
    lime tree:
    Nikon D850 battery:
    tiger lily:
    giraffe weevil:
# Each later set was written when the one before had been tuned on.
second:
  plain:
    Concorde: concorde
    Supermarine Spitfire: spitfire
    DeLorean: delorean
    Land Rover Defender: defender
    Unimog: unimog
    Honda Super Cub: cub
    Rolex Submariner: submariner
    Minimoog: minimoog
    Zippo: zippo
    swiss army knife: swiss_knife
    Chemex: chemex
    Aeron chair: aeron
    panton chair: panton
    Tamagotchi: tamagotchi
    furby: furby
    quetzal: quetzal
    tarsier: tarsier
    capybara: capybara
    fennec fox: fennec
    platypus: platypus
    cassowary: cassowary
    barn owl: barn_owl
    stag beetle: stag_beetle
    rafflesia: rafflesia
    monstera: monstera
    baobab: baobab
    rambutan: rambutan
    trebuchet: trebuchet
    orrery: orrery
    adidas samba: samba
    Hawker Hurricane:
    Rolex Daytona:
    adidas Gazelle:
    Land Rover Discovery:
    Honda Gold Wing:
    Herman Miller Embody chair:
    snowy owl:
    arctic fox:
    dung beetle:
    fiddler crab:
    Hermes Kelly bag:
    aardvark:
    bagpipes:
    jackfruit:
    Dyson Airwrap:
    Kikkoman teriyaki sauce:
    Pringles Paprika:
    Toblerone dark chocolate:
    Makita circular saw:
    Yamaha motorcycle: yamaha
  letters and digits:
    A10 Thunderbolt: a10
    SR71: sr71
    P-51: p51
    Su27: su27
    Ju52: ju52
    cessna172: cessna172
    DMC12: delorean
    Mazda MX5: mx5
    AE 86: ae86
    Aston Martin DB-5: db5
    Nintendo64: n64
    TI84: ti84
    Casio F91W: f91w
    Polaroid SX70: sx70
    GoPro Hero11: gopro
    Go Pro: gopro
    Fujifilm X-100V: x100
    Technics SL1200: sl1200
    yamaha dx-7: dx7
    Dyson V 15: dyson
    air pods pro: airpods
    hurdygurdy: hurdy
    sharpei: shar_pei
    penny farthing: penny
    Landrover Defender: defender
    De Lorean: delorean
  model numbers:
    Trabant 601: trabant
    Fiat 500: fiat500
    Volvo 240: volvo240
    Renault 4: renault4
    Mercedes G-Class: g_class
    BMW 3 Series: series3
    Ducati 916: ducati
    Pixel 7: pixel7
    Pixel 7a: pixel7a
    Xbox Series X: xbox_x
    Raspberry Pi 4: pi4
    DJI Mavic 3: mavic
    Spitfire Mk 9: spitfire
    Birkin 30: birkin
    A-4 Skyhawk:
    P-38 Lightning:
    Su-35:
    Ju 87:
    Cessna 152:
    Fiat 600:
    Fiat 126p:
    Volvo 740:
    Renault 5:
    Mazda MX-30:
    Aston Martin DB9:
    Mercedes B-Class:
    BMW 5 Series:
    Ducati 996:
    Pixel 4:
    Xbox Series S:
    Raspberry Pi 5:
    TI-89:
    Polaroid 600:
    GoPro Hero 7:
    DJI Mavic 2:
    Fujifilm X100F:
    Yamaha DX100:
    Dyson V8:
    Sinclair ZX81:
    Defender 90:
    Sputnik 2:
    John Deere 8400:
  units and sizes:
    Toblerone 100g: toblerone
    Tabasco 2 fl oz: tabasco
    Kikkoman soy sauce 1L: kikkoman
    Pringles Sour Cream and Onion 200g: pringles
    Guinness 500ml can: guinness
    Stanley Quencher 30oz: stanley
    Kallax 147x147: kallax
    Kanken backpack 7L: kanken
    Crocs clog EU 42: crocs
    Pixel 7 256 GB: pixel7
    Xbox Series X 2TB: xbox_x
    artichokes 500 grams: artichoke
    Rambutan (1 lb): rambutan
    anvil 110 lbs: anvil
    Papaya approx. 800 g: papaya
    6 x Galia melon: galia_melon
    ginger 100g: ginger
    White cabbage, per kg: cabbage
    Fanta 1.5L:
    Sriracha 455 ml:
    Lychees 500g:
    Hydro Flask 32 oz:
    Kinder Bueno 43g:
    Celeriac 1 pc: celeriac
  plurals:
    floating shelf: shelf
    horse hoof: hoof
    dinosaur vertebra: vertebra
    candelabrum: candelabrum
    snowman: snowman
    casino die: die
    penknife: penknife
    platypuses: platypus
    cassowaries: cassowary
    armadillos: armadillo
    abaci: abacus
    puffin: puffin
    orreries: orrery
    walruses:
    bacteria:
    midwives:
  typos:
    capibara: capybara
    platipus: platypus
    armadilo: armadillo
    casowary: cassowary
    tarsir: tarsier
    artichoak: artichoke
    trebuchette: trebuchet
    harpsicord: harpsichord
    didgeridu: didgeridoo
    metronom: metronome
    Tamagochi: tamagotchi
    Tobleron: toblerone
    Guiness: guinness
    Rolex Submarnier: submariner
    Delorian: delorean
    Aston Matrin DB5: db5
    Ducatti 916: ducati
    fenec fox: fennec
    sphinx cat: sphynx
    rambutam: rambutan
    papaia: papaya
    sunflwoer: sunflower
    muffin tin:
    tarsus:
    marina crane:
    chemise:
    morsel:
    protein shaker:
    Zappa:
    Panto:
    anvils of Crom:
    Trabuco:
  transliteration:
    Spaetzle: spaetzle
    Döner: doener
    pao de queijo: pao
    paczki: paczki
    banh mi: banh_mi
    eclair: eclair
    Blahaj: blahaj
    Fjallraven Kanken: kanken
    Fjaellraeven: kanken
    Hermes Birkin: birkin
    kakapo: kakapo
    ushanka: ushanka
    Zenit: zenit
    Спутник 1: sputnik
    Трабант 601: trabant
    капибара: capybara
    Maultaschen:
    Gemüse:
    валенки:
    Буран:
    pho bo:
  Chinese and Japanese:
    けん玉: kendama
    コケシ: kokeshi
    鳥居: torii
    ランドセル: randoseru
    たい焼き: taiyaki
    新幹線: shinkansen
    タヌキ: tanuki_ja
    饺子: dumpling_zh
    餃子: dumpling_zh
    二胡: erhu_zh
    风筝: kite_zh
    算盘: abacus_zh
    一条金鱼: goldfish_zh
    长颈鹿: giraffe_zh
    新鲜的西瓜: watermelon_zh
    牙刷: toothbrush_zh
    蜗牛: snail_zh
    油纸伞: umbrella_zh
    牛:
    鹿:
    狮子:
    南瓜:
    鲸鱼:
    牙膏:
    鳥:
    たこ焼き:
    ランプ:
    包子:
  descriptive words:
    a sleek Concorde airliner in flight: concorde
    WWII Spitfire fighter plane: spitfire
    a battered old Land Rover Defender: defender
    light blue Trabant 601 car: trabant
    1964 Aston Martin DB5 in silver: db5
    Ducati 916 superbike: ducati
    a green John Deere tractor: deere
    vintage Polaroid SX-70 instant camera: sx70
    Casio F-91W wristwatch: f91w
    Yamaha DX7 keyboard, studio photo: dx7
    a chubby capybara: capybara
    tiny tarsier with huge eyes: tarsier
    a curious fennec fox, full body: fennec
    Borzoi dog: borzoi
    hairless Sphynx cat: sphynx
    kakapo parrot: kakapo
    a blooming king protea: protea
    potted Monstera deliciosa plant: monstera
    freshly picked morel mushroom: morel
    medieval wooden trebuchet: trebuchet
    an ornate brass orrery, game asset: orrery
    heavy iron anvil: anvil
    a blue ocarina, 3D render: ocarina
    a pair of Adidas Samba sneakers: samba
    creepy Furby toy: furby
    organic Anjou pears: anjou
    a head of white cabbage: cabbage
    one ripe papaya cut in half: papaya
    a chubby wombat:
    medieval wooden catapult:
    an ornate silver samurai helmet:
    vintage Hasselblad camera:
    a green Fendt tractor:
    freshly picked chanterelle mushroom: chanterelle
    a blooming corpse flower:
    hairless Xoloitzcuintle dog:
    red-eyed tree frog:
    great white shark:
    blue jay figurine:
    golden pheasant:
  the very thing:
    Toblerone: toblerone
    Guinness: guinness
    armadillo: armadillo
    artichoke: artichoke
    guinea pig: guinea_pig
    hermit crab: hermit_crab
    mantis shrimp: mantis_shrimp
    acorn squash: acorn_things
    AirPods Pro: airpods
    Nintendo 64: n64
    ginger: ginger
    Oreo milkshake: oreo_things
    crocodile:
    scorpion:
    horseshoe:
    praying mantis:
    stag:
    fig:
    hazelnut:
    apricot:
    acorn:
    saxophone:
    cello:
    Pixel 6:
    Pixel 9 Pro:
    raspberry pie chart:
    Concorde grapes:
    puffin crossing:
    Zippo fuel:
    armadillo lizard:
    Tamagotchi keychain:
    capybara slippers:
    papaya salad:
    leek soup:
    anvil cloud:
    Guinness cake:
third:
  plain:
    Lancia Stratos: stratos
    Alfa Romeo Giulia: alfa
    Chevrolet Bel Air: bel_air
    Triumph Bonneville: bonneville
    Brompton: brompton
    Sega Dreamcast: dreamcast
    Omega Speedmaster: speedmaster
    Kindle Paperwhite: kindle
    Tripp Trapp: stokke
    wassily chair: wassily
    Aalto vase: aalto
    Lamy Safari: lamy
    hoopoe: hoopoe
    aye-aye: aye
    saiga: saiga
    manatee: manatee
    echidna: echidna
    nudibranch: nudibranch
    Komodo dragon: komodo
    Basenji: basenji
    saguaro: saguaro
    fly agaric: fly_agaric
    mangosteen: mangosteen
    kalimba: kalimba
    sousaphone: sousaphone
    halberd: halberd
    yurt: yurt
    windmill: windmill
    Lancia Delta:
    Alfa Romeo Spider:
    Chevrolet Impala:
    Triumph Tiger:
    Sega Saturn:
    Omega Seamaster:
    Ray-Ban Aviator:
    Birkenstock Boston:
    Barilla spaghetti:
    Haribo Starmix:
    bearded dragon:
    sea cucumber:
    king vulture:
    howler monkey:
    gharial:
    marimba:
    crossbow:
    Smeg toaster:
    Lamy ballpoint pen:
    Tulip chair:
  letters and digits:
    C130: c130
    UH-1: uh1
    An225: an225
    Bf109: bf109
    U995: u995
    peugeot205: p205
    Datsun 240-Z: z240
    Honda NS-X: nsx
    Thinkpad X 220: thinkpad
    Atari2600: atari
    Canon AE1: ae1
    Olympus OM1: om1
    Sony A7III: a7
    Sennheiser HD600: hd600
    Korg MS20: ms20
    PH5 lamp: ph5
    Smeg FAB 28: smeg
    Karcher K 5: kaercher
    rayban wayfarer: wayfarer
    kit-kat: kitkat
    secretary bird: secretary
    cuttle fish: cuttlefish
    hour glass: hourglass
    sun dial: sundial
    Mc Laren F1: mclaren
  model numbers:
    Peugeot 205: p205
    Saab 900: saab900
    Audi TT: tt
    McLaren F1: mclaren
    Bonneville T120: bonneville
    Amiga 500: amiga
    Atari 2600: atari
    Sony A7 III: a7
    Ural 4320: ural
    Leatherman Wave: leatherman
    iPod classic: ipod
    Messerschmitt Bf 109: bf109
    C-17:
    UH-60:
    An-124:
    Bf 110:
    U-505:
    Peugeot 206:
    Saab 96:
    Datsun 280Z:
    Audi R8:
    McLaren P1:
    Bonneville T100:
    ThinkPad T480:
    Atari 7800:
    Amiga 1200:
    Canon A-1:
    Olympus OM-2:
    Sony A7 IV:
    Sennheiser HD 650:
    Korg MS-10:
    Kärcher K2:
    Smeg FAB32:
    Brompton P Line:
    iPod shuffle:
    Ural 375:
  units and sizes:
    Orangina 1,5 l: orangina
    Haribo Goldbears 1kg bag: haribo
    Barilla penne 1 lb: barilla
    Spam 340g: spam
    KitKat 9-pack: kitkat
    Moet & Chandon 750ml: moet
    Weber kettle 22": weber
    Aalto vase 120mm: aalto
    Birkenstock Arizona size 9: birkenstock
    iPod classic 80GB: ipod
    Omega Speedmaster 38 mm: speedmaster
    kumquats 250 g punnet: kumquat
    2 kohlrabi: kohlrabi
    Mangosteen 1/2 kg: mangosteen
    Pomegranate large 1 each: pomegranate
    Passion fruit 3pk: passion_fruit
    Red Delicious apples 3 lbs: red_delicious
    Schweppes 1L:
    Twix 50g:
    Tamarind 200 g:
    Perrier 6 x 330 ml:
    Parsnips 500g:
    Skittles 2.17 oz:
  plurals:
    highland calf: calf
    woodlouse: louse
    satellite antenna: antenna
    green alga: alga
    monarch chrysalis: chrysalis
    wheat sheaf: sheaf
    Black Forest gateau: gateau
    hourglasses: hourglass
    meerkats: meerkat
    echidnas: echidna
    kumquat: kumquat
    cuttlefishes: cuttlefish
    lynxes:
    thieves:
    ibexes:
  typos:
    hoopo: hoopoe
    manatie: manatee
    echinda: echidna
    meercat: meerkat
    chinchila: chinchilla
    tarantulla: tarantula
    igauna: iguana
    Samoyd: samoyed
    mangostein: mangosteen
    kholrabi: kohlrabi
    kaleidescope: kaleidoscope
    boomarang: boomerang
    microscop: microscope
    sousafone: sousaphone
    Chevorlet Bel Air: bel_air
    Peugot 205: p205
    Senheiser HD 600: hd600
    Birkenstok Arizona: birkenstock
    Omega Speedmastr: speedmaster
    Messerschmidt Bf 109: bf109
    Alpha Romeo Giulia: alfa
    Comodo dragon: komodo
    mandate:
    halibut:
    windlass:
    enchilada:
    Brampton:
    samosa:
    hooper:
    Kindi:
    gondolier hat:
    telescopic ladder:
  transliteration:
    Kaercher K5: kaercher
    Moet et Chandon: moet
    knackebrod: knaecke
    Knaeckebroed: knaecke
    Rösti: roesti
    acai: acai
    pinata: pinata
    trdelnik: trdelnik
    Loewenbraeu: lowenbrau
    edelweiss: edelweiss
    bandoneon: bandoneon
    izba: izba
    pelmeni: pelmeni
    Урал 4320: ural
    кокошник: kokoshnik
    Antonov Mriya: an225
    Glühwein:
    Kaiserschmarrn:
    блины:
    Жигули:
    churrasco:
  Chinese and Japanese:
    提灯: chochin
    コイノボリ: koinobori
    急須: kyusu
    下駄: geta
    団子: dango
    ロボット: robot_ja
    古筝: guzheng_zh
    古箏: guzheng_zh
    粽子: zongzi_zh
    一只漂亮的孔雀: peacock_zh
    摺扇: fan_zh
    荷花: lotus_zh
    摩托车: motorbike_zh
    荔枝: lychee_zh
    貓頭鷹: owl_zh
    龙虾: lobster_zh
    鸡蛋: egg_zh
    龙:
    鸡:
    葡萄:
    鹰:
    麻雀:
    菊花:
    蛋糕盒:
    ロケット:
    ふろしき:
    琵琶:
  descriptive words:
    a military C-130 transport plane: c130
    olive green UH-1 Huey helicopter: uh1
    a pristine 1957 Chevrolet Bel Air: bel_air
    Lancia Stratos rally car: stratos
    a rusted-out Saab 900: saab900
    black Triumph Bonneville motorcycle, front three-quarter view: bonneville
    retro Atari 2600 game console: atari
    old Canon AE-1 film camera: ae1
    a pair of worn Converse Chuck Taylor shoes: chucks
    mid-century Wassily chair in chrome and leather: wassily
    a gentle manatee floating underwater: manatee
    a spiky little echidna: echidna
    an alert meerkat standing on its hind legs: meerkat
    hoopoe bird with an orange crest: hoopoe
    a large hairy tarantula spider: tarantula
    a fearsome Komodo dragon: komodo
    fluffy white Samoyed dog: samoyed
    Puli dog: puli
    a towering saguaro cactus: saguaro
    a poisonous fly agaric mushroom: fly_agaric
    exotic mangosteen fruit: mangosteen
    a weathered stone sundial: sundial
    an elegant glass hourglass, high quality: hourglass
    Aboriginal wooden boomerang: boomerang
    a traditional Venetian gondola: gondola
    a charming old Dutch windmill: windmill
    freshly harvested leeks: leek
    a slice of juicy watermelon: watermelon
    a gentle dugong:
    a spiky little tenrec:
    a pristine 1959 Cadillac Eldorado:
    old Pentax film camera:
    a towering sequoia tree:
    a poisonous death cap mushroom:
    a weathered stone obelisk: obelisk
    a traditional Chinese junk:
    fluffy white Maltese dog:
    spotted salamander:
    black mamba:
    exotic salak fruit:
  the very thing:
    Orangina: orangina
    iguana: iguana
    sea urchin: sea_urchin
    turkey vulture: turkey_vulture
    squirrel monkey: squirrel_monkey
    pitcher plant: pitcher_plant
    cinnamon bun: cinnamon_things
    cranberry sauce: cranberry_things
    kayak paddle: kayak_things
    Dreamcast: dreamcast
    gondola: gondola
    pomegranate: pomegranate
    porcupine:
    raccoon:
    pistachio:
    cranberry:
    gooseberry:
    clarinet:
    banjo:
    Biscoff:
    Kindle Oasis:
    Kindle Scribe:
    manatee mailbox:
    meerkat costume:
    iguana cage:
    windmill cookie:
    hourglass dolphin:
    boomerang nebula:
    Dreamcast controller:
    Brompton saddle:
    kumquat marmalade:
    kohlrabi slaw:
    Saab 900 headlight:
    tarantula hawk:
    yurt stove:
    avocado slicer:
fourth:
  plain:
    Morris Minor: morris
    Reliant Robin: reliant
    Lotus Esprit: esprit
    Opel Manta: opel
    Suzuki Jimny: jimny
    Lambretta: lambretta
    Steam Deck: steam_deck
    Vans Old Skool: vans
    Togo sofa: togo
    Tolomeo lamp: tolomeo
    Juicy Salif: alessi
    Thermomix: thermomix
    kookaburra: kookaburra
    scarlet macaw: macaw
    spoonbill: spoonbill
    ocelot: ocelot
    mandrill: mandrill
    binturong: binturong
    lionfish: lionfish
    cicada: cicada
    Leonberger: leonberger
    foxglove: foxglove
    lithops: lithops
    okra: okra
    concertina: concertina
    spinning wheel: spinning_wheel
    rickshaw: rickshaw
    pagoda: pagoda
    Morris Marina:
    Lotus Elise:
    Opel Kadett:
    Suzuki Swift:
    Subaru Forester:
    Vans Authentic:
    Nespresso Vertuo:
    Ritter Sport Nougat:
    Lavazza Oro:
    hyacinth macaw:
    palmate newt:
    serval:
    numbat:
    dulcimer:
    ziggurat:
    Stihl leaf blower:
    Seiko wall clock:
    JBL headphones:
    potter's wheel:
    Artemide Nesso:
  letters and digits:
    CH47: ch47
    Yak52: yak52
    Me262: me262
    ATR72: atr72
    V22 Osprey: v22
    Triumph TR-6: tr6
    Volvo XC 90: xc90
    R1200GS: r1200
    PSP 3000: psp
    Razr V-3: razr
    Pentax K-1000: k1000
    Nikon Z 6II: z6
    Juno106: juno
    JBL Flip6: jbl
    Seiko SKX 007: seiko
    Thermomix TM 6: thermomix
    Stihl MS261: stihl
    Quest3: quest
    steamdeck: steam_deck
    lion fish: lionfish
    spoon bill: spoonbill
    parrotfish: parrot_fish
    hellmanns mayonnaise: hellmanns
    Opinel no 8: opinel
    fox glove: foxglove
  model numbers:
    Triumph TR6: tr6
    MGB: mgb
    Citroen CX: cx
    Meta Quest 3: quest
    Instax Mini 11: instax
    JBL Flip 6: jbl
    Roland Juno-106: juno
    Kamaz 5511: kamaz
    Lambretta Li 150: lambretta
    Subaru Impreza WRX: wrx
    ATR 72: atr72
    Opel Manta B: opel
    CH-53:
    Yak-40:
    Me 163:
    ATR 42:
    Triumph TR7:
    Citroen BX:
    Volvo XC60:
    BMW R 1250 GS:
    PSP-1000:
    Meta Quest 2:
    Pentax K-3:
    Instax Mini 9:
    Nikon Z7:
    Roland Juno-60:
    JBL Flip 4:
    Seiko SKX013:
    Thermomix TM5:
    Stihl MS 170:
    Opinel No. 12:
    Opel Manta A:
    Kamaz 4310:
    Lambretta GP 200:
    Motorola Razr 40:
  units and sizes:
    Campari 1 l: campari
    Lavazza Rossa 1 kg: lavazza
    Babybel 12 pack: babybel
    Hellmann's mayonnaise 30 fl oz: hellmanns
    Ritter Sport Marzipan 250g bar: ritter
    Yakult 7 x 65 ml: yakult
    Steam Deck 1TB: steam_deck
    Timberland boots UK 9: timberland
    Vans Old Skool size 11: vans
    Rimowa Cabin 55cm: rimowa
    okra 1lb: okra
    Physalis 200 g tray: physalis
    4 fennel bulbs: fennel
    Porcini 50 g: porcini
    Garlic 3-pack: garlic
    Watermelon 5kg: watermelon
    Conference pears 1kg bag: conference
    Aperol 70cl:
    Illy espresso 250g:
    Actimel 8 x 100g:
    Swede 1kg:
    Milka 100 g:
    Chicory 2 pcs:
  plurals:
    pine bookshelf: bookshelf
    garden trellis: trellis
    Roman stylus: stylus
    gladiolus: gladiolus
    dormouse: dormouse
    Lewis chessman: chessman
    fez: fez
    nautiluses: nautilus
    chalices: chalice
    coati: coati
    igloos: igloo
    whippets: whippet
    mongooses:
    crocuses:
    werewolves:
  typos:
    kookabura: kookaburra
    ocelott: ocelot
    mandril: mandrill
    binturang: binturong
    alpacca: alpaca
    nautilis: nautilus
    wistaria: wisteria
    whipet: whippet
    Leonburger: leonberger
    xylaphone: xylophone
    barometre: barometer
    gyroscpoe: gyroscope
    tomohawk: tomahawk
    rikshaw: rickshaw
    concertena: concertina
    Lambreta: lambretta
    Suzuki Jimmy: jimny
    Subaru Imprezza: wrx
    Timberlnd boots: timberland
    Nespreso Pixie: nespresso
    Abysinian cat: abyssinian
    fennell: fennel
    mandolin:
    chalet:
    funnel:
    okapi skull:
    whisker: whisker
    pergola:
    Campagnolo:
    lithium battery:
    cicero bust:
    Yakut:
  transliteration:
    Nuernberger Lebkuchen: nuernberger
    Möhren: moehre
    raksmorgas: sandwich
    pasteis de belem: pastel
    borek: borek
    Boerek: borek
    cevapi: cevapi
    Lavazza Qualita Rossa: lavazza
    Gzhel: gzhel
    bayan: bayan
    КамАЗ 5511: kamaz
    Яковлев Як-52: yak52
    пагода: pagoda
    Citroën CX: cx
    Bratwürste:
    Smörgåstårta:
    хохлома:
    Запорожец:
    simit:
  Chinese and Japanese:
    風鈴: furin
    お弁当: bento
    兜: kabuto
    和傘: wagasa
    ラーメン: ramen
    てるてる坊主: teru
    唢呐: suona_zh
    糖葫芦: tanghulu_zh
    丹頂鶴: crane_zh
    筷子: chopsticks_zh
    一朵牡丹: peony_zh
    骆驼: camel_zh
    冰箱: fridge_zh
    大柚子: pomelo_zh
    可爱的松鼠: squirrel_zh
    海豚: dolphin_zh
    乒乓球拍: table_tennis_zh
    花生:
    老鼠:
    松树:
    海龟:
    冰:
    箱子:
    勺子:
    うどん:
    ランタン:
    お守り:
  descriptive words:
    a twin-rotor CH-47 Chinook helicopter: ch47
    a lovingly restored Morris Minor: morris
    white Lotus Esprit sports car: esprit
    a muddy Suzuki Jimny 4x4: jimny
    1960s Lambretta scooter, cream and red: lambretta
    a scratched Motorola Razr V3 phone: razr
    Pentax K1000 SLR camera: k1000
    scuffed Timberland boots: timberland
    a sleek aluminium Rimowa suitcase: rimowa
    cozy Togo sofa in a living room: togo
    a plump kookaburra perched on a branch: kookaburra
    a vibrant scarlet macaw with spread wings: macaw
    a stealthy ocelot: ocelot
    a woolly alpaca, side view: alpaca
    a venomous lionfish swimming: lionfish
    a slender whippet dog: whippet
    an enormous Leonberger: leonberger
    tall purple foxglove flowers: foxglove
    dried porcini mushrooms: porcini
    a medieval lute with a carved rose: lute
    a colorful wooden xylophone: xylophone
    an antique brass barometer: barometer
    a jewel-encrusted golden chalice: chalice
    a small snowy igloo: igloo
    a tall Japanese pagoda, isometric: pagoda
    a rustic wooden spinning wheel: spinning_wheel
    crisp green Granny Smith apple: granny_smith
    a knobbly piece of ginger: ginger
    a lovingly restored Austin Healey:
    a muddy Lada Riva:
    a stealthy caracal:
    a venomous stonefish:
    a slender saluki dog:
    tall purple delphinium flowers:
    a medieval psaltery: psaltery
    an antique brass hygrometer:
    a jewel-encrusted golden sceptre:
    a small Mayan pyramid:
    dried shiitake mushrooms:
    a vibrant rainbow lorikeet:
  the very thing:
    Campari: campari
    Yakult: yakult
    newt: newt
    weevil: weevil
    kangaroo rat: kangaroo_rat
    alligator gar: alligator_things
    pecan pie: pecan_things
    sesame oil: sesame_things
    oboe reed: oboe_things
    fennel: fennel
    wolverine: wolverine
    tomahawk: tomahawk
    kangaroo:
    beaver:
    koala:
    blackcurrant:
    pecan:
    nectarine:
    oboe:
    harmonica:
    Baileys:
    iPad Air 5:
    iPad mini 6:
    alpaca sweater:
    fennel tea:
    okra curry:
    igloo cooler:
    tomahawk steak:
    pagoda tree:
    Steam Deck dock:
    Campari soda:
    Lambretta seat:
    nautilus submarine:
    cicada killer:
    lute strings:
    Thermomix cookbook:
# Never tuned on. Write another before tuning on it.
fifth:
  plain:
    Ford Cortina: cortina
    Karmann Ghia: karmann
    Maserati Ghibli: ghibli
    Piaggio Ape: ape
    PBY Catalina: pby
    PlayStation Vita: vita
    BlackBerry Bold: blackberry
    Barbour Bedale: barbour
    wishbone chair: wishbone
    Arco lamp: arco
    Dualit toaster: dualit
    Maglite: maglite
    lyrebird: lyrebird
    cockatiel: cockatiel
    marabou stork: marabou
    warthog: warthog
    gibbon: gibbon
    moray eel: moray
    terrapin: terrapin
    millipede: millipede
    Vizsla: vizsla
    hellebore: hellebore
    ginkgo: ginkgo
    radicchio: radicchio
    zither: zither
    theodolite: theodolite
    cauldron: cauldron
    totem pole: totem
    Ford Capri:
    Maserati Bora:
    Toyota Celica:
    BlackBerry Curve:
    Barbour Beaufort:
    Asics Nimbus:
    Lindt Excellence:
    Twinings English Breakfast:
    Flos Snoopy:
    saddle-billed stork:
    electric eel:
    aardwolf:
    jerboa:
    ophicleide:
    portcullis:
    Dualit kettle:
    DeWalt angle grinder:
    Bose soundbar:
    barber pole:
    Ball chair:
  letters and digits:
    AH64: ah64
    Tu144: tu144
    FW190: fw190
    MD11: md11
    Alpine A-110: a110
    Toyota MR-2: mr2
    Honda S 2000: s2000
    KTM390: ktm
    JCB 3 CX: jcb
    One Plus 12: oneplus
    Mamiya RB-67: mamiya
    Ricoh GRIII: gr3
    MPC2000XL: mpc
    Bose Quiet Comfort 35: qc35
    MX Master 3 S: mx_master
    DeWalt DCD 796: dewalt
    CH-24 chair: wishbone
    aero press: aeropress
    sting ray: stingray
    damsel fly: damselfly
    wart hog: warthog
    lyre bird: lyrebird
    Fockewulf 190: fw190
    Wartburg353: wartburg
    puff ball: puffball
  model numbers:
    Wartburg 353: wartburg
    Toyota MR2: mr2
    KTM 390 Duke: ktm
    OnePlus 12: oneplus
    Ricoh GR 3: gr3
    Gel-Kayano 14: asics
    Tissot PRX: tissot
    Cortina Mk 1: cortina
    UAZ 452: uaz
    Piaggio Ape 50: ape
    Tupolev Tu-144: tu144
    Blackberry 9900: blackberry
    AH-1:
    Tu-154:
    Fw 200:
    MD-80:
    Wartburg 311:
    Alpine A310:
    Honda S800:
    KTM 690 Duke:
    JCB 4CX:
    OnePlus 9:
    Mamiya RZ67:
    Ricoh GR II:
    Akai MPC 60:
    QuietComfort 45:
    MX Master 2S:
    Gel-Kayano 30:
    DeWalt DCD996:
    Cortina Mk3:
    UAZ 469:
    Blackberry 8700:
    Wild T3 theodolite:
  units and sizes:
    Cointreau 1 litre: cointreau
    Lurpak 500g: lurpak
    Weetabix 48 pack: weetabix
    Lindor 337 g: lindt
    Evian 6 x 1.5 l: evian
    Twinings Earl Grey 250g: twinings
    OnePlus 12 512 GB: oneplus
    Tissot PRX 35mm: tissot
    Barbour Bedale size 40: barbour
    Gel-Kayano 14 EU 43: asics
    guavas 2 lbs: guava
    shallots 500 g: shallot
    3 radicchio: radicchio
    Bromeliad 40cm: bromeliad
    Aubergine 1 pc: aubergine
    Satsumas 600g net: satsumas
    Asparagus 250 g bunch: asparagus
    Kahlua 70cl:
    Volvic 1.5L:
    Shreddies 700g:
    Samphire 90 g:
    Anchor butter 250g:
    Feijoa 4 pcs:
  plurals:
    bay leaf: bay_leaf
    Roman sarcophagus: sarcophagus
    tiki torch: torch
    trophy: trophy
    domino: domino
    ladybird pupa: pupa
    wallaby: wallaby
    damselflies: damselfly
    caribous: caribou
    gazebos: gazebo
    ginkgoes: ginkgo
    bassoons: bassoon
    thrushes:
    mosquitoes:
    stalactites:
  typos:
    cockateil: cockatiel
    carribou: caribou
    gibon: gibbon
    walaby: wallaby
    terapin: terrapin
    milipede: millipede
    Viszla: vizsla
    helebore: hellebore
    bromiliad: bromeliad
    gingko: ginkgo
    radiccio: radicchio
    basoon: bassoon
    glockenspeil: glockenspiel
    theodelite: theodolite
    stethascope: stethoscope
    couldron: cauldron
    catamaren: catamaran
    Masarati Ghibli: ghibli
    Karman Ghia: karmann
    Cointreu: cointreau
    Wheetabix: weetabix
    Logitec MX Master: mx_master
    ribbon snake:
    ferrule:
    terrarium:
    guano:
    shallop:
    bassinet:
    gazelle horn:
    Vistula:
    caldera:
    Evinrude:
  transliteration:
    Koenigsberger Klopse: klopse
    Grünkohl: kale
    kottbullar: meatballs
    Koettbullar: meatballs
    crepe suzette: crepe
    gruyere: gruyere
    zurek: zurek
    vatrushka: vatrushka
    gusli: gusli
    УАЗ 452: uaz
    Туполев Ту-144: tu144
    катамаран: catamaran
    Karmann Ghia coupe: karmann
    Würstchen:
    Surströmming:
    кулебяка:
    Победа:
    bigos:
  Chinese and Japanese:
    雛人形: hina
    三味線: shamisen
    扇子: folding_fan
    コタツ: kotatsu
    プリン: purin
    地蔵: jizo
    揚琴: yangqin_zh
    小笼包: baozi_zh
    穿山甲: pangolin_zh
    砚台: inkstone_zh
    竹篮: bamboo_zh
    美丽的蝴蝶: butterfly_zh
    洗衣机: washer_zh
    榴莲: durian_zh
    一只小企鹅: penguin_zh
    壁虎: gecko_zh
    白色的台灯: desk_lamp_zh
    芒果:
    老虎:
    鹅:
    钢琴:
    篮球:
    山:
    洗碗机:
    プリンター:
    かまくら:
    尺八:
  descriptive words:
    a heavily armed AH-64 Apache attack helicopter: ah64
    an immaculate Karmann Ghia: karmann
    blue Alpine A110 sports car: a110
    a dented Piaggio Ape truck: ape
    1970s Wartburg 353 estate, beige: wartburg
    a yellow JCB 3CX digger: jcb
    Mamiya RB67 medium format camera: mamiya
    well-used Asics Gel-Kayano 14 sneakers: asics
    a gleaming chrome Dualit toaster: dualit
    Danish wishbone chair next to a window: wishbone
    a cheeky cockatiel with a yellow crest: cockatiel
    an ugly marabou stork: marabou
    a muddy warthog trotting: warthog
    a playful ferret, full length: ferret
    a menacing moray eel with its mouth open: moray
    an athletic Vizsla dog: vizsla
    a dainty Papillon puppy: papillon
    delicate pink hellebore flowers: hellebore
    a freshly cut guava: guava
    an old Bavarian zither: zither
    a polished wooden bassoon: bassoon
    vintage brass theodolite on a white background: theodolite
    a bubbling black cauldron: cauldron
    a knight's steel gauntlet: gauntlet
    a white Victorian gazebo, low poly: gazebo
    a tall carved totem pole: totem
    a glossy purple aubergine: aubergine
    a handful of shallots: shallot
    an immaculate Jensen Interceptor:
    a dented Bedford truck:
    a cheeky budgerigar:
    a menacing barracuda:
    an athletic Weimaraner dog:
    delicate pink cyclamen flowers:
    a polished wooden harmonium:
    a bubbling glass alembic:
    a knight's steel breastplate:
    a white Victorian bandstand:
    a freshly cut soursop:
    a playful stoat:
  the very thing:
    Cointreau: cointreau
    Evian: evian
    stingray: stingray
    cuckoo clock: cuckoo_things
    hamster wheel: hamster_things
    cashew butter: cashew_things
    peppermint tea: peppermint_things
    buffalo mozzarella: buffalo_things
    Maglite flashlight: maglite
    guava: guava
    catamaran: catamaran
    gauntlet: gauntlet
    cuckoo:
    hamster:
    raven:
    elderberry:
    cashew:
    saffron:
    peppermint:
    trombone:
    Maltesers:
    Garmin Fenix 7:
    Fitbit Charge 5:
    ferret cage:
    guava jelly:
    shallot vinegar:
    gazebo curtain:
    caribou antler:
    AeroPress filter:
    Cointreau truffle:
    Maglite bulb:
    stingray wallet:
    bassoon reed:
    Vizsla calendar:
    ginkgo capsules:
    terrapin tank:
sixth:
  plain:
    Sunbeam Rapier: sunbeam
    Glas Goggomobil: goggomobil
    De Tomaso Pantera: pantera
    Simson Schwalbe: simson
    Twin Otter: dhc6
    Bandai WonderSwan: wonderswan
    Sony Xperia: xperia
    Patagonia Torrentshell: patagonia
    womb chair: womb_chair
    Tizio lamp: tizio
    Magimix food processor: magimix
    Primus stove: primus
    bowerbird: bowerbird
    rosella: rosella
    harpy eagle: harpy
    peccary: peccary
    marmoset: marmoset
    manta ray: manta
    skink: skink
    centipede: centipede
    Sloughi: sloughi
    camellia: camellia
    araucaria: araucaria
    celeriac: celeriac
    psaltery: psaltery
    anemometer: anemometer
    tankard: tankard
    weather vane: weather_vane
    Sunbeam Alpine:
    De Tomaso Mangusta:
    Kawasaki Vulcan:
    Sony Walkman:
    Patagonia Nano Puff:
    Razer Viper:
    Ferrero Raffaello:
    Tetley Green Tea:
    Artemide Eclisse:
    martial eagle:
    devil ray:
    dunnart:
    vicuna:
    crumhorn:
    drawbridge:
    Magimix blender:
    Bosch jigsaw:
    Bose turntable:
    wind chime:
    Swan chair:
  letters and digits:
    Mi24: mi24
    IL76: il76
    He111: he111
    KC135: kc135
    BMW Z-4: z4
    DHC6: dhc6
    Datsun510: datsun510
    Ninja650: ninja
    Yashica 124 G: yashica
    Fair Phone 5: fairphone
    Lumix GH-5: gh5
    Fiat X19: x19
    SP404SX: sp404
    Bose Sound Link Flex: soundlink
    Death Adder V 3: deathadder
    Bosch GSR 120: bosch
    Magimix 4200 XL: magimix
    soda stream: sodastream
    sword fish: swordfish
    may fly: mayfly
    long bow: longbow
    bower bird: bowerbird
    Detomaso Pantera: pantera
    Tatra603: tatra
    weathervane: weather_vane
    Wonder Swan: wonderswan
  model numbers:
    Tatra 603: tatra
    BMW Z4: z4
    Kawasaki Ninja 650: ninja
    Fairphone 5: fairphone
    Lumix GH5 2: gh5
    New Balance 574: nb574
    Longines HydroConquest: longines
    Rapier Series 3: sunbeam
    GAZ 69: gaz
    Massey Ferguson 135: massey
    Ilyushin Il-76: il76
    Xperia 10: xperia
    Mi-8:
    Il-62:
    He 177:
    KC-10:
    Tatra 87:
    BMW Z3:
    Datsun 620:
    Kawasaki Ninja 400:
    Massey Ferguson 165:
    Fairphone 3:
    Yashica 635:
    Lumix GH4:
    Roland SP-303:
    DHC-2:
    DeathAdder V2:
    New Balance 990:
    Bosch GSR180:
    Rapier Series IV:
    GAZ 21:
    Xperia 5:
    Lambrecht K4 anemometer:
  units and sizes:
    Disaronno 1 litre: disaronno
    Boursin 80g: boursin
    Ryvita 6 pack: ryvita
    Ferrero Rocher 375 g: ferrero
    Vittel 4 x 0.5 l: vittel
    Tetley Redbush 100g: tetley
    Fairphone 5 128 GB: fairphone
    Longines HydroConquest 39mm: longines
    Patagonia Torrentshell size L: patagonia
    New Balance 574 EU 44: nb574
    persimmons 3 lbs: persimmon
    rutabagas 750 g: rutabaga
    2 celeriac: celeriac
    Begonia 25cm: begonia
    Papaya 1 pc: papaya
    Chanterelles 150g tray: chanterelle
    Leeks 500 g bundle: leek
    Frangelico 70cl:
    Badoit 1L:
    Alpen 550g:
    Salsify 400 g:
    Kerrygold butter 227g:
    Tamarillo 3 pcs:
  plurals:
    vine leaf: vine_leaf
    Greek colossus: colossus
    enamel brooch: brooch
    striped canopy: canopy
    torpedo: torpedo
    mammoth scapula: scapula
    mayfly: mayfly
    potoroos: potoroo
    swordfishes: swordfish
    minarets: minaret
    euphoniums: euphonium
    psalteries: psaltery
    hyraxes:
    armadas:
    stalagmites:
  typos:
    rossella: rosella
    pecary: peccary
    marmaset: marmoset
    potaroo: potoroo
    skinck: skink
    centepede: centipede
    Slougi: sloughi
    camelia: camellia
    begonnia: begonia
    chantarelle: chanterelle
    celeraic: celeriac
    euphoneum: euphonium
    vibrophone: vibraphone
    anenometer: anemometer
    perescope: periscope
    tankerd: tankard
    trimeran: trimaran
    Kawazaki Ninja: ninja
    Yashcia: yashica
    Disarono: disaronno
    Ryveta: ryvita
    Razor DeathAdder: deathadder
    schiperke: schipperke
    marmot:
    gerbera:
    centimetre:
    minuet:
    rutile:
    tanker ship:
    periwinkle shell:
    Salonika:
    euphorbia:
    Vitale:
  transliteration:
    Schwaebische Schupfnudeln: schupfnudeln
    Käsekuchen: kaesekuchen
    blabarssoppa: blabar
    Blaabaerssoppa: blabar
    pate en croute: pate
    comte: comte
    golabki: golabki
    syrniki: syrniki
    domra: domra
    ГАЗ 69: gaz
    Ильюшин Ил-76: il76
    тримаран: trimaran
    Татра 603: tatra
    Rösthähnchen:
    Kåldolmar:
    расстегай:
    Чайка:
    kopytka:
  Chinese and Japanese:
    門松: kadomatsu
    和太鼓: taiko
    風呂敷: furoshiki
    センベイ: senbei
    カステラ: castella
    神輿: mikoshi
    箜篌: konghou_zh
    糖醋排骨: ribs_zh
    刺蝟: hedgehog_zh
    香炉: censer_zh
    蒸笼: steamer_zh
    漂亮的蜻蜓: dragonfly_zh
    微波炉: microwave_zh
    石榴: pomegranate_zh
    一只大鸵鸟: ostrich_zh
    海象: walrus_zh
    红色的电饭锅: rice_cooker_zh
    椰子:
    大象:
    鸟:
    小提琴:
    荷包:
    门:
    电视机:
    カスタネット:
    ぜんざい:
    木魚:
  descriptive words:
    a battle-scarred Mi-24 Hind gunship helicopter: mi24
    a spotless Sunbeam Rapier: sunbeam
    red De Tomaso Pantera muscle car: pantera
    a rickety Simson Schwalbe moped: simson
    1960s Tatra 603 limousine, black: tatra
    a muddy Massey Ferguson 135 farm tractor: massey
    Yashica 124G film camera: yashica
    scuffed-up New Balance 574 trainers: nb574
    a sturdy cream Magimix food processor: magimix
    Finnish womb chair beside a fireplace: womb_chair
    a noisy rosella with a blue head: rosella
    a formidable harpy eagle: harpy
    a dusty peccary sniffing: peccary
    an inquisitive gerbil, whole body: gerbil
    a graceful manta ray with its fins spread: manta
    a lanky Sloughi dog: sloughi
    a feisty Schipperke puppy: schipperke
    lush white camellia blossoms: camellia
    a neatly halved persimmon: persimmon
    an old Appalachian psaltery: psaltery
    a tarnished silver euphonium: euphonium
    antique copper anemometer on a plain backdrop: anemometer
    a foaming oak tankard: tankard
    a hunter's wooden longbow: longbow
    a slender Ottoman minaret, game ready: minaret
    a creaky wrought iron weather vane: weather_vane
    a knobbly brown celeriac: celeriac
    a sack of rutabagas: rutabaga
    a plump little potoroo: potoroo
    a spotless Hillman Imp:
    a rickety Zundapp moped:
    a noisy galah:
    a formidable wolffish:
    a lanky Deerhound dog:
    lush white gardenia blossoms:
    a tarnished silver flugelhorn:
    a foaming oak flagon:
    a hunter's wooden blowpipe:
    a slender Ottoman scimitar:
    a neatly halved quince:
    an inquisitive vole:
  the very thing:
    Disaronno: disaronno
    Vittel: vittel
    swordfish: swordfish
    bison burger: bison_things
    swallow nest: swallow_things
    macadamia brittle: macadamia_things
    chamomile tea: chamomile_things
    rhubarb compote: rhubarb_things
    Primus camping stove: primus
    persimmon: persimmon
    trimaran: trimaran
    longbow: longbow
    chamois: chamois
    swallow:
    weasel:
    coyote:
    rhubarb:
    macadamia:
    cardamom:
    chamomile:
    tuba:
    Smarties:
    Polar Vantage 2:
    Suunto Race 9:
    gerbil cage:
    persimmon jam:
    rutabaga crisps:
    longbow string:
    chamois horn:
    SodaStream cylinder:
    Disaronno cake:
    Primus fuel:
    swordfish steak:
    euphonium mute:
    Sloughi calendar:
    camellia oil:
    skink tank:
