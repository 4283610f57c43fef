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
prompts:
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
    Persimmon 2-pack:
    Arla butter 500g:
    Pixel 8 128GB:
    Cherries 250g: cherry
  plurals:
    knives: knife swiss_knife penknife
    geese: goose
    wolf: wolf
    cactus: cactus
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
    Lancia:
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
    Kaesekuchen:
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
# Written after the last tuning, about other things.
fresh:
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
    Celeriac 1 pc:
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
    freshly picked chanterelle mushroom:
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
